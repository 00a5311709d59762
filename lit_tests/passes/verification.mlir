// The pass knows nothing of types; Triton, which checks what it wrote, does.
// RUN: not triton-grf-opt --shorten-live-ranges %s 2>&1 | filecheck %s
// RUN: triton-grf-opt --shorten-live-ranges --no-verify %s

// CHECK: verification.mlir:1:1: error: the installed Triton rejects the rewritten IR
module {
  tt.func @k(%p: !tt.ptr<f32>, %v: f32) {
    %wrong = arith.addi %v, %v : f32
    tt.store %p, %v : !tt.ptr<f32>
    tt.store %p, %wrong : !tt.ptr<f32>
    tt.return
  }
}
