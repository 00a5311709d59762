// RUN: triton-grf-opt --split-input-file --register-pressure %s | filecheck %s

#l = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 32 : i32} {
  tt.func @loops(%p: !tt.ptr<tensor<1024xf32, #l>>, %n: i32) {
    %later = tt.load %p : !tt.ptr<tensor<1024xf32, #l>>
    %inside = tt.load %p : !tt.ptr<tensor<1024xf32, #l>>
    %first = tt.load %p : !tt.ptr<tensor<1024xf32, #l>>
    %last = scf.for %i = %n to %n step %n iter_args(%carried = %first) -> (tensor<1024xf32, #l>) : i32 {
      tt.store %p, %inside : !tt.ptr<tensor<1024xf32, #l>>
      // The carried value, one that the next trip needs again, and one that waits for the end.
      // CHECK: {{^ *}}%a = tt.get_program_id x : i32 // live 3072 B
      %a = tt.get_program_id x : i32
      scf.yield %carried : tensor<1024xf32, #l>
    }
    // CHECK: {{^ *}}%b = tt.get_program_id x : i32 // live 2048 B
    %b = tt.get_program_id x : i32
    tt.store %p, %last : !tt.ptr<tensor<1024xf32, #l>>
    tt.store %p, %later : !tt.ptr<tensor<1024xf32, #l>>
    // CHECK: {{^ *}}tt.return // live 0 B
    tt.return
  }
}

// -----

#l = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 32 : i32} {
  tt.func @branches(%p: !tt.ptr<tensor<1024xf32, #l>>, %c: i1) {
    %x = tt.load %p : !tt.ptr<tensor<1024xf32, #l>>
    scf.if %c {
      // Only the other arm needs %x.
      // CHECK: {{^ *}}%a = tt.get_program_id x : i32 // live 0 B
      %a = tt.get_program_id x : i32
    } else {
      // CHECK: {{^ *}}%b = tt.get_program_id x : i32 // live 1024 B
      %b = tt.get_program_id x : i32
      tt.store %p, %x : !tt.ptr<tensor<1024xf32, #l>>
    }
    %y = tt.load %p : !tt.ptr<tensor<1024xf32, #l>>
    cf.cond_br %c, ^early, ^rest
  ^early:
    // CHECK: {{^ *}}%d = tt.get_program_id x : i32 // live 0 B
    %d = tt.get_program_id x : i32
    tt.return
  ^rest:
    cf.cond_br %c, ^early, ^last
  ^last:
    // CHECK: {{^ *}}%e = tt.get_program_id x : i32 // live 1024 B
    %e = tt.get_program_id x : i32
    tt.store %p, %y : !tt.ptr<tensor<1024xf32, #l>>
    tt.return
  }
}

// -----

// Constants and splats take nothing, a broadcast no more than its operand, an index little.
#l = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [1, 32], warpsPerCTA = [1, 4], order = [1, 0]}>
#row = #ttg.slice<{dim = 0, parent = #l}>
module attributes {"ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 32 : i32} {
  // CHECK: estimated peak: {{5[0-9][0-9]}} B per thread, {{9|10}} registers at SIMD32
  // CHECK-NEXT: {{^ *}}// %w 512xf32: 512 B of 512, held at 'layer.py':7
  // CHECK-NEXT: {{^ *}}// %at 512xptr<f32>: {{[0-9][0-9]}} B of 256, index at 'layer.py':6
  // CHECK-NEXT: {{^ *}}%zero = arith.constant
  tt.func @cheap(%base: !tt.ptr<f32>, %out: !tt.ptr<tensor<64x512xf32, #l>>) {
    %zero = arith.constant dense<0.0> : tensor<64x512xf32, #l>
    %range = tt.make_range {end = 512 : i32, start = 0 : i32} : tensor<512xi32, #row>
    %bases = tt.splat %base : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
    %at = tt.addptr %bases, %range : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row> loc("at"("layer.py":6:1))
    %w = tt.load %at : tensor<512x!tt.ptr<f32>, #row> loc(callsite("/lib/triton/language/core.py":1:1 at #caller))
    %w2 = tt.expand_dims %w {axis = 0 : i32} : tensor<512xf32, #row> -> tensor<1x512xf32, #l>
    %all = tt.broadcast %w2 : tensor<1x512xf32, #l> -> tensor<64x512xf32, #l>
    tt.store %out, %zero : !tt.ptr<tensor<64x512xf32, #l>>
    tt.store %out, %all : !tt.ptr<tensor<64x512xf32, #l>>
    tt.store %at, %w : tensor<512x!tt.ptr<f32>, #row>
    tt.return
  }
}
#caller = loc("layer.py":7:4)

// -----

// A constant bound of 5000 leaves 10 of a lane's 16 vectors. One that is only known later, all.
#l = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 32 : i32} {
  // CHECK: {{^ *}}// %y 8192xf32: 8192 B of 8192, passing
  // CHECK-NEXT: {{^ *}}// %x 8192xf32: 5120 B of 5120, passing
  tt.func @bounds(%base: !tt.ptr<f32>, %n: i32) {
    %range = tt.make_range {end = 8192 : i32, start = 0 : i32} : tensor<8192xi32, #l>
    %constant = arith.constant dense<5000> : tensor<8192xi32, #l>
    %ns = tt.splat %n : i32 -> tensor<8192xi32, #l>
    %known = arith.cmpi slt, %range, %constant : tensor<8192xi32, #l>
    %unknown = arith.cmpi slt, %range, %ns : tensor<8192xi32, #l>
    %bases = tt.splat %base : !tt.ptr<f32> -> tensor<8192x!tt.ptr<f32>, #l>
    %at = tt.addptr %bases, %range : tensor<8192x!tt.ptr<f32>, #l>, tensor<8192xi32, #l>
    %x = tt.load %at, %known : tensor<8192x!tt.ptr<f32>, #l>
    %y = tt.load %at, %unknown : tensor<8192x!tt.ptr<f32>, #l>
    tt.store %at, %x : tensor<8192x!tt.ptr<f32>, #l>
    tt.store %at, %y : tensor<8192x!tt.ptr<f32>, #l>
    tt.return
  }
}
