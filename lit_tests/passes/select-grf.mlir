// The kernel holds 16 KiB in each thread. A register file of 128 x 64 B has 8 KiB.
// RUN: triton-grf-opt --select-grf %s | filecheck %s --check-prefixes=CHECK,SPILLS
// RUN: triton-grf-opt --no-verify --select-grf=grf=320 %s | filecheck %s --check-prefixes=CHECK,UNSURE
// RUN: triton-grf-opt --no-verify --select-grf='grf=256 register-bytes=32' %s | filecheck %s --check-prefixes=CHECK,SPILLS
// RUN: triton-grf-opt --no-verify --select-grf=grf=1024 %s | filecheck %s --check-prefixes=CHECK,CLEAN

// It will spill, but not surely by more than 8 KiB.
// RUN: triton-grf-opt --no-verify --select-grf=threshold-bytes=8192 %s | filecheck %s --check-prefixes=CHECK,UNSURE

// An attribute that the estimate was never checked on may stand for another lowering.
// RUN: sed 's/tt.load %at/& {ttig.new_way}/' %s | triton-grf-opt --no-verify --select-grf | filecheck %s --check-prefixes=CHECK,UNSURE

// In place, the compiler may store one part before it loads the next.
// RUN: sed 's/tt.store %dest/tt.store %at/' %s | triton-grf-opt --no-verify --select-grf | filecheck %s --check-prefixes=CHECK,UNSURE

// A second run replaces the first one's mark.
// RUN: triton-grf-opt --no-verify --pass-pipeline='builtin.module(select-grf, select-grf{grf=1024})' %s | filecheck %s --check-prefixes=CHECK,CLEAN

// SPILLS: {{^}}module attributes {"ttg.num-ctas" = 1 : i32, "grf.verdict" = "spills", "ttg.num-warps" = 4 : i32
// UNSURE: {{^}}module attributes {"ttg.num-ctas" = 1 : i32, "grf.verdict" = "unsure", "ttg.num-warps" = 4 : i32
// CLEAN: {{^}}module attributes {"ttg.num-ctas" = 1 : i32, "grf.verdict" = "clean", "ttg.num-warps" = 4 : i32
// CHECK-NEXT: tt.func @copy(%base: !tt.ptr<f32>) {
#l = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 32 : i32} {
  tt.func @copy(%base: !tt.ptr<f32>) {
    %range = tt.make_range {end = 16384 : i32, start = 0 : i32} : tensor<16384xi32, #l>
    %bases = tt.splat %base : !tt.ptr<f32> -> tensor<16384x!tt.ptr<f32>, #l>
    %at = tt.addptr %bases, %range : tensor<16384x!tt.ptr<f32>, #l>, tensor<16384xi32, #l>
    %x = tt.load %at : tensor<16384x!tt.ptr<f32>, #l>
    %dest = tt.addptr %at, %range : tensor<16384x!tt.ptr<f32>, #l>, tensor<16384xi32, #l>
    tt.store %dest, %x : tensor<16384x!tt.ptr<f32>, #l>
    tt.return
  }
}
