// RUN: triton-grf-opt --keep-fp8-special-values='source=f8E5M2' --unpair-signed-divisions --poll-with-atomics %s | grep -v '^ *//' | filecheck %s

// CHECK:      %[[FINITE:.*]] = tt.fp_to_fp %x : tensor<64xf8E5M2> -> tensor<64xbf16>
// CHECK:      arith.constant dense<124> : tensor<64xi8>
// CHECK:      %[[BITS:.*]] = tt.bitcast %[[FINITE]]
// CHECK:      arith.constant dense<32640> : tensor<64xi16>
// CHECK:      %[[CHOSEN:.*]] = arith.select {{.*}}, %[[BITS]] :
// CHECK-NEXT: %wide = tt.bitcast %[[CHOSEN]] : tensor<64xi16> -> tensor<64xbf16>
// CHECK-NEXT: %half = tt.fp_to_fp %x
// CHECK:      %below = arith.divsi %low, %c8 {tt.constancy = dense<[1]> : tensor<1xi32>, tt.contiguity = dense<[1]> : tensor<1xi32>, tt.divisibility = dense<[1]> : tensor<1xi32>} : tensor<64xi32>
// CHECK-NEXT: %above = arith.divsi %lanes, %c8 : tensor<64xi32>
// CHECK-NEXT: %once = tt.load %flag
// CHECK:      %polled = tt.atomic_rmw or, acquire, gpu, %flag, %grf_zero_0
// CHECK-NEXT: %plain = tt.load %flag
module {
  tt.func @k(%x: tensor<64xf8E5M2>, %flag: !tt.ptr<i32>, %n: i32) {
    %wide = tt.fp_to_fp %x : tensor<64xf8E5M2> -> tensor<64xbf16>
    %half = tt.fp_to_fp %x : tensor<64xf8E5M2> -> tensor<64xf16>
    %c8 = arith.constant dense<8> : tensor<64xi32>
    %lanes = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %low = arith.subi %lanes, %c8 : tensor<64xi32>
    %below = arith.divsi %low, %c8 : tensor<64xi32>
    %above = arith.divsi %lanes, %c8 : tensor<64xi32>
    %once = tt.load %flag {isVolatile = true} : !tt.ptr<i32>
    scf.for %i = %n to %n step %n : i32 {
      %polled = tt.load %flag {isVolatile = true} : !tt.ptr<i32>
      %plain = tt.load %flag : !tt.ptr<i32>
    }
    tt.return
  }
}
