// RUN: triton-grf-opt --print-strides %s | grep -v '^ *//' | filecheck %s

module {
  tt.func @k(%base: !tt.ptr<i32>, %n: i32) {
    %range = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %bases = tt.splat %base : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>
    %five = arith.constant dense<5> : tensor<64xi32>
    %fives = arith.muli %range, %five : tensor<64xi32>
    %p = tt.addptr %bases, %fives : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
    // CHECK: tt.load %p {{.*}} // strides [5]
    %index = tt.load %p : tensor<64x!tt.ptr<i32>>
    %q = tt.addptr %bases, %index : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
    // CHECK: tt.load %q {{.*}} // strides ['loaded']
    %gathered = tt.load %q : tensor<64x!tt.ptr<i32>>
    %ns = tt.splat %n : i32 -> tensor<64xi32>
    %rows = arith.muli %range, %ns : tensor<64xi32>
    %r = tt.addptr %bases, %rows : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
    %column = tt.expand_dims %r {axis = 1 : i32} : tensor<64x!tt.ptr<i32>> -> tensor<64x1x!tt.ptr<i32>>
    %row = tt.trans %column {order = array<i32: 1, 0>} : tensor<64x1x!tt.ptr<i32>> -> tensor<1x64x!tt.ptr<i32>>
    // CHECK: tt.load %row {{.*}} // strides [0, 'runtime']
    %strided = tt.load %row : tensor<1x64x!tt.ptr<i32>>
    tt.return
  }
}
