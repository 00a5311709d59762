// The kernel holds 32 KiB in each of its 4 warps. 256 registers of 64 B are 16 KiB, not all free.
// RUN: triton-grf-opt --fit-warps %s | filecheck %s --check-prefix=LARGE
// RUN: triton-grf-opt --no-verify --fit-warps=grf=128 %s | filecheck %s --check-prefix=SMALL
// RUN: triton-grf-opt --no-verify --fit-warps=max-warps=8 %s | filecheck %s --check-prefix=NONE
// RUN: triton-grf-opt --no-verify --fit-warps=grf=1024 %s | filecheck %s --check-prefix=FITS

// It only proposes: the layouts are made for the present count, which stays.
// LARGE: {{^module .*}}"grf.proposed-warps" = 16 : i64, "ttg.num-warps" = 4 : i32
// SMALL: {{^module .*}}"grf.proposed-warps" = 32 : i64, "ttg.num-warps" = 4 : i32
// NONE: {{^module .*}}"grf.proposed-warps" = "none", "ttg.num-warps" = 4 : i32
// FITS: {{^module .*}}"grf.proposed-warps" = 4 : i64, "ttg.num-warps" = 4 : i32
#l = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 32 : i32} {
  tt.func @copy(%base: !tt.ptr<f32>) {
    %range = tt.make_range {end = 32768 : i32, start = 0 : i32} : tensor<32768xi32, #l>
    %bases = tt.splat %base : !tt.ptr<f32> -> tensor<32768x!tt.ptr<f32>, #l>
    %at = tt.addptr %bases, %range : tensor<32768x!tt.ptr<f32>, #l>, tensor<32768xi32, #l>
    %x = tt.load %at : tensor<32768x!tt.ptr<f32>, #l>
    tt.store %at, %x : tensor<32768x!tt.ptr<f32>, #l>
    tt.return
  }
}
