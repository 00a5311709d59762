// RUN: triton-grf-opt --hide-from-block-io --no-verify %s | grep -v '^ *//' | filecheck %s

// With 32 rows for each warp, a lane holds more than one vector. With 8 the block load is right.
// CHECK-LABEL: @rows
// CHECK:       %grf_hidden_0 = tt.bitcast %halves
// CHECK-NEXT:  %many = tt.load %grf_hidden_0 :
// CHECK:       %few = tt.load %bytes :
// CHECK:       %gathered = tt.load %grf_hidden_1 :
module attributes {"ttg.num-warps" = 2 : i32, "ttg.threads-per-warp" = 32 : i32} {
  tt.func @rows(%first: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %second: !tt.ptr<i8> {tt.divisibility = 16 : i32}, %z: tensor<1024x!tt.ptr<i8>>) {
    %x = tt.splat %first : !tt.ptr<f16> -> tensor<1024x!tt.ptr<f16>>
    %y = tt.splat %second : !tt.ptr<i8> -> tensor<1024x!tt.ptr<i8>>
    %width = arith.constant dense<32> : tensor<1024xi32>
    %pitch = arith.constant dense<96> : tensor<1024xi32>
    %i = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32>
    %column = arith.remui %i, %width : tensor<1024xi32>
    %row = arith.divui %i, %width : tensor<1024xi32>
    %start = arith.muli %row, %pitch : tensor<1024xi32>
    %at = arith.addi %column, %start : tensor<1024xi32>
    %halves = tt.addptr %x, %at : tensor<1024x!tt.ptr<f16>>, tensor<1024xi32>
    %many = tt.load %halves : tensor<1024x!tt.ptr<f16>>
    %bytes = tt.addptr %y, %at : tensor<1024x!tt.ptr<i8>>, tensor<1024xi32>
    %few = tt.load %bytes : tensor<1024x!tt.ptr<i8>>
    %scattered = tt.addptr %z, %at : tensor<1024x!tt.ptr<i8>>, tensor<1024xi32>
    %gathered = tt.load %scattered : tensor<1024x!tt.ptr<i8>>
    tt.return
  }
}
