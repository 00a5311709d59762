// RUN: triton-grf-opt --print-miscompile-risks --split-input-file %s | grep -v '^ *// [A-Z]' | filecheck %s

// A mask may go only if the loop's bound comes from the same length, and no offset in it is carried.
// CHECK-LABEL: @masks
// CHECK:       %same = tt.load {{[^/]*$}}
// CHECK:       %other = tt.load {{.*}} // risk of dropped-mask
// CHECK:       %carried = tt.load {{.*}} // risk of dropped-mask
// CHECK:       %unequal = tt.load {{.*}} // risk of dropped-mask
// CHECK:       %indexed = tt.load {{[^/]*$}}
module {
  tt.func @masks(%p: tensor<64x!tt.ptr<f32>>, %n: i32, %m: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c63 = arith.constant 63 : i32
    %c64 = arith.constant 64 : i32
    %limit = arith.constant dense<100> : tensor<64xi32>
    %lanes = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %up = arith.addi %n, %c63 : i32
    %count = arith.divsi %up, %c64 : i32
    %end = scf.for %i = %c0 to %count step %c1 iter_args(%at = %lanes) -> (tensor<64xi32>) : i32 {
      %done = arith.muli %i, %c64 : i32
      %n_left = arith.subi %n, %done : i32
      %ns = tt.splat %n_left : i32 -> tensor<64xi32>
      %in_n = arith.cmpi slt, %lanes, %ns : tensor<64xi32>
      %same = tt.load %p, %in_n : tensor<64x!tt.ptr<f32>>
      %m_left = arith.subi %m, %done : i32
      %ms = tt.splat %m_left : i32 -> tensor<64xi32>
      %in_m = arith.cmpi slt, %lanes, %ms : tensor<64xi32>
      %other = tt.load %p, %in_m : tensor<64x!tt.ptr<f32>>
      %is = tt.splat %i : i32 -> tensor<64xi32>
      %moved = arith.addi %is, %at : tensor<64xi32>
      %in_moved = arith.cmpi slt, %moved, %limit : tensor<64xi32>
      %carried = tt.load %p, %in_moved : tensor<64x!tt.ptr<f32>>
      %plain = arith.addi %is, %lanes : tensor<64xi32>
      %all_but = arith.cmpi ne, %plain, %limit : tensor<64xi32>
      %unequal = tt.load %p, %all_but : tensor<64x!tt.ptr<f32>>
      %in_plain = arith.cmpi slt, %plain, %limit : tensor<64xi32>
      %indexed = tt.load %p, %in_plain : tensor<64x!tt.ptr<f32>>
      scf.yield %moved : tensor<64xi32>
    }
    tt.return
  }
}

// -----

// A count is sure after one loop of constant bounds, and not after one whose bound varies.
// CHECK-LABEL: @ranges
// CHECK:       %sure = arith.cmpi {{[^/]*$}}
// CHECK:       %unsure = arith.cmpi {{.*}} // risk of narrow-range
// CHECK:       %used = arith.cmpi {{.*}} // risk of narrow-range
module {
  tt.func @ranges(%n: i32, %values: tensor<64xi32>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c4 = arith.constant 4 : i32
    %fixed = scf.for %i = %c0 to %c4 step %c1 iter_args(%a = %c0) -> (i32) : i32 {
      %next = arith.addi %a, %c1 : i32
      scf.yield %next : i32
    }
    %varying = scf.for %i = %c0 to %n step %c1 iter_args(%a = %c0) -> (i32) : i32 {
      %next = arith.addi %a, %c1 : i32
      scf.yield %next : i32
    }
    %sure = arith.cmpi slt, %fixed, %c4 : i32
    %unsure = arith.cmpi slt, %varying, %c4 : i32
    %both = arith.andi %sure, %unsure : i1
    %bins = tt.histogram %values : tensor<64xi32> -> tensor<64xi32>
    %used = arith.cmpi sgt, %bins, %values : tensor<64xi32>
    %any = arith.extui %used : tensor<64xi1> to tensor<64xi32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @divisions
// CHECK:       %below = arith.remsi {{.*}} // risk of negative-dividend
// CHECK:       %above = arith.remsi {{[^/]*$}}
// CHECK:       %misaligned = arith.remsi {{[^/]*$}}
// CHECK:       %hash = arith.remsi {{.*}} // risk of overflowing-dividend
module {
  tt.func @divisions() {
    %c8 = arith.constant dense<8> : tensor<64xi32>
    %c3 = arith.constant dense<3> : tensor<64xi32>
    %large = arith.constant dense<1103515245> : tensor<64xi32>
    %lanes = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %low = arith.subi %lanes, %c8 : tensor<64xi32>
    %below = arith.remsi %low, %c8 : tensor<64xi32>
    %high = arith.addi %lanes, %c8 : tensor<64xi32>
    %above = arith.remsi %high, %c8 : tensor<64xi32>
    %odd = arith.subi %lanes, %c3 : tensor<64xi32>
    %misaligned = arith.remsi %odd, %c8 : tensor<64xi32>
    %product = arith.muli %lanes, %large : tensor<64xi32>
    %hash = arith.remsi %product, %c3 : tensor<64xi32>
    tt.return
  }
}

// -----

// The store is of i32, so it may reach the index and the other integers, but not the floats.
// CHECK-LABEL: @ordering
// CHECK:       %early = tt.descriptor_load {{.*}} // risk of sunk-load
// CHECK:       %tile = tt.load {{.*}} // risk of address-run-ahead
// CHECK:       %seen = tt.load {{.*}} // risk of hoisted-load
// CHECK:       %slice = tt.descriptor_load {{.*}} // risk of fused-descriptor
// CHECK:       %before = tt.load {{[^/]*$}}
// CHECK:       %floats = tt.load {{[^/]*$}}
module {
  tt.func @ordering(%d: !tt.tensordesc<16x16xi32>, %e: !tt.tensordesc<1x16x16xf16>, %p: !tt.ptr<i32>, %a: !tt.ptr<f16>, %n: i32) {
    %zero = arith.constant dense<0.0> : tensor<16x16xf16>
    %early = tt.descriptor_load %d[%n, %n] : !tt.tensordesc<16x16xi32> -> tensor<16x16xi32>
    scf.for %i = %n to %n step %n : i32 {
      %index = tt.load %p : !tt.ptr<i32>
      %start = tt.addptr %a, %index : !tt.ptr<f16>, i32
      %starts = tt.splat %start : !tt.ptr<f16> -> tensor<16x16x!tt.ptr<f16>>
      %tile = tt.load %starts : tensor<16x16x!tt.ptr<f16>>
      %product = tt.dot %tile, %tile, %zero : tensor<16x16xf16> * tensor<16x16xf16> -> tensor<16x16xf16>
      tt.store %p, %i : !tt.ptr<i32>
      %seen = tt.load %p : !tt.ptr<i32>
      scf.yield
    }
    %slice = tt.descriptor_load %e[%n, %n, %n] : !tt.tensordesc<1x16x16xf16> -> tensor<1x16x16xf16>
    %flat = tt.reshape %slice : tensor<1x16x16xf16> -> tensor<16x16xf16>
    scf.for %i = %n to %n step %n : i32 {
      %before = tt.load %p : !tt.ptr<i32>
      tt.store %p, %i : !tt.ptr<i32>
      %floats = tt.load %a : !tt.ptr<f16>
    }
    tt.return
  }
}
