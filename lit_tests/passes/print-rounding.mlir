// RUN: triton-grf-opt --print-rounding %s | grep -v -e RUN -e CHECK | filecheck %s

// CHECK:      // %in: read{{$}}
// CHECK-NEXT: // %copy: exact
// CHECK-NEXT: // %coarse: bf16, f32{{$}}
// CHECK-NEXT: // %bytes: f32, quantised
// CHECK-NEXT: // %mask: exact
module {
  tt.func public @k(%in: !tt.ptr<f32>, %copy: !tt.ptr<f32>, %coarse: !tt.ptr<f32>, %bytes: !tt.ptr<i8>, %mask: !tt.ptr<i1>) {
    %x = tt.load %in : !tt.ptr<f32>
    tt.store %copy, %x : !tt.ptr<f32>
    %square = arith.mulf %x, %x : f32
    %rough = tt.call @through_bf16(%square) : (f32) -> f32
    tt.store %coarse, %rough : !tt.ptr<f32>
    %byte = arith.fptosi %square : f32 to i8
    tt.store %bytes, %byte : !tt.ptr<i8>
    %is_less = arith.cmpf olt, %rough, %x : f32
    tt.store %mask, %is_less : !tt.ptr<i1>
    tt.return
  }
  tt.func private @through_bf16(%value: f32) -> f32 {
    %narrow = arith.truncf %value : f32 to bf16
    %wide = arith.extf %narrow : bf16 to f32
    tt.return %wide : f32
  }
}
