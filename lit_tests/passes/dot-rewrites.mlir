// RUN: triton-grf-opt --use-tf32 --extend-bf16 --emulate-lock-step --specialize-dot-loads=constant=true %s | grep -v '^ *//' | filecheck %s

// Only the arguments behind the dot's operand are specialised.
// CHECK:      @k(%base: !tt.ptr<bf16> {tt.divisibility = 16 : i32}, %grf.unused1: i32 {tt.divisibility = 16 : i32}, %out: !tt.ptr<i32>, %n: i32)
// CHECK-NEXT: %stride = arith.constant 4096 : i32
// CHECK:      %narrow = tt.load
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: %wide = arith.extf %narrow : tensor<16x16xbf16> to tensor<16x16xf32>
// CHECK-NEXT: %d = tt.dot %wide, %wide, %zero, inputPrecision = tf32 : {{.*}} loc("k.py":4:1)
// CHECK-NEXT: %e = tt.dot %narrow, %narrow, %zero : tensor
// CHECK-NEXT: tt.store
// CHECK-NEXT: gpu.barrier
module {
  tt.func @k(%base: !tt.ptr<bf16>, %stride: i32, %out: !tt.ptr<i32>, %n: i32) {
    %zero = arith.constant dense<0.0> : tensor<16x16xf32>
    %row = tt.addptr %base, %stride : !tt.ptr<bf16>, i32
    %at = tt.splat %row : !tt.ptr<bf16> -> tensor<16x16x!tt.ptr<bf16>>
    %narrow = tt.load %at : tensor<16x16x!tt.ptr<bf16>>
    %wide = tt.fp_to_fp %narrow : tensor<16x16xbf16> -> tensor<16x16xf32>
    %d = tt.dot %wide, %wide, %zero : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32> loc("k.py":4:1)
    %e = tt.dot %narrow, %narrow, %zero : tensor<16x16xbf16> * tensor<16x16xbf16> -> tensor<16x16xf32>
    tt.store %out, %n : !tt.ptr<i32>
    tt.return
  }
}
