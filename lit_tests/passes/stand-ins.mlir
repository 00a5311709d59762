// RUN: triton-grf-opt --no-verify --load-tiles-as-blocks --widen-atomics --narrow-divisions %s | grep -v '^ *//' | filecheck %s

// A tile with adjacent rows is loaded transposed. A gather, and a tile in runs, stay as they are.
// CHECK:      tt.make_tensor_descriptor %base, {{.*}} : <f16>, <16x16xf16>
// CHECK-NEXT: tt.descriptor_load
// CHECK-NEXT: %by_columns = tt.trans
// CHECK:      %gathered = tt.load
// CHECK:      %in_runs = tt.load
// CHECK:      tt.atomic_rmw fadd, relaxed, gpu, {{.*}} -> tensor<16x16xf32>
// CHECK-NEXT: %old = arith.truncf
// CHECK-NEXT: %count = tt.atomic_rmw add
// CHECK:      arith.divsi {{.*}} : i32
// CHECK-NEXT: %quotient = arith.extsi
module {
  tt.func @k(%base: !tt.ptr<f16>, %rows: !tt.ptr<i32>, %n: i64) {
    %zero = arith.constant dense<0.0> : tensor<16x16xf32>
    %four = arith.constant dense<4> : tensor<16x16xi32>
    %range = tt.make_range {end = 16 : i32, start = 0 : i32} : tensor<16xi32>
    %column = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
    %down = tt.broadcast %column : tensor<16x1xi32> -> tensor<16x16xi32>
    %start = tt.splat %base : !tt.ptr<f16> -> tensor<16x16x!tt.ptr<f16>>
    %a = tt.addptr %start, %down : tensor<16x16x!tt.ptr<f16>>, tensor<16x16xi32>
    %by_columns = tt.load %a : tensor<16x16x!tt.ptr<f16>>
    %table = tt.splat %rows : !tt.ptr<i32> -> tensor<16x16x!tt.ptr<i32>>
    %entries = tt.addptr %table, %down : tensor<16x16x!tt.ptr<i32>>, tensor<16x16xi32>
    %indices = tt.load %entries : tensor<16x16x!tt.ptr<i32>>
    %b = tt.addptr %a, %indices : tensor<16x16x!tt.ptr<f16>>, tensor<16x16xi32>
    %gathered = tt.load %b : tensor<16x16x!tt.ptr<f16>>
    %wrapped = arith.remsi %down, %four : tensor<16x16xi32>
    %c = tt.addptr %start, %wrapped : tensor<16x16x!tt.ptr<f16>>, tensor<16x16xi32>
    %in_runs = tt.load %c : tensor<16x16x!tt.ptr<f16>>
    %d = tt.dot %by_columns, %gathered, %zero : tensor<16x16xf16> * tensor<16x16xf16> -> tensor<16x16xf32>
    %e = tt.dot %in_runs, %gathered, %d : tensor<16x16xf16> * tensor<16x16xf16> -> tensor<16x16xf32>
    %old = tt.atomic_rmw fadd, relaxed, gpu, %a, %in_runs : (tensor<16x16x!tt.ptr<f16>>, tensor<16x16xf16>) -> tensor<16x16xf16>
    %count = tt.atomic_rmw add, relaxed, gpu, %entries, %down : (tensor<16x16x!tt.ptr<i32>>, tensor<16x16xi32>) -> tensor<16x16xi32>
    %quotient = arith.divsi %n, %n : i64
    tt.return
  }
}
