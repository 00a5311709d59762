// RUN: not triton-grf-opt --split-input-file --register-pressure %s 2>&1 | filecheck %s

module {
  // CHECK: errors.mlir:7:19: error: use of undefined value %y
  // CHECK-NEXT: %x = arith.addi %y, %y : i32
  // CHECK-NEXT: ^
  %x = arith.addi %y, %y : i32
}

// -----

// CHECK: errors.mlir:13:1: error: the region of `module` is not closed
module {

// -----

module {
  tt.func @k(%c: i1) {
    scf.if %c {
      %inner = arith.constant 1 : i32
    }
    // CHECK: errors.mlir:23:21: error: use of undefined value %inner
    %x = arith.addi %inner, %inner : i32
  }
}

// -----

// CHECK: errors.mlir:30:1: error: the module needs `ttg.num-warps`
module {
  tt.func @ttir() {
    tt.return
  }
}

// -----

module attributes {"ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 32 : i32} {
  tt.func @k() {
    // CHECK: errors.mlir:41:5: error: no register model for `new.op`
    new.op
    tt.return
  }
}

// -----

#mma = #ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 8]}>
module attributes {"ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 32 : i32} {
  tt.func @k(%p: !tt.ptr<tensor<64x64xf32, #mma>>) {
    // CHECK: errors.mlir:52:5: error: no register model for the nvidia_mma layout
    %x = tt.load %p : !tt.ptr<tensor<64x64xf32, #mma>>
    tt.return
  }
}
