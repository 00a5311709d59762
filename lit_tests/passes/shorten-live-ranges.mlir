// RUN: triton-grf-opt --split-input-file --shorten-live-ranges %s | grep -v '^ *//' | filecheck %s

// A load, with the index and mask that it needs, sinks past a reduction to its use, as another
// one still keeps it apart from the store.
// CHECK-LABEL: @sinks
// CHECK:      %x = tt.load
// CHECK-NEXT: "tt.reduce"(%x)
// CHECK:      }) :
// CHECK-NEXT: %sums = tt.splat
// CHECK-NEXT: %ws = tt.splat
// CHECK-NEXT: %range = tt.make_range
// CHECK-NEXT: %at = tt.addptr
// CHECK-NEXT: %ns = tt.splat
// CHECK-NEXT: %mask = arith.cmpi
// CHECK-NEXT: %w = tt.load
// CHECK-NEXT: %y = arith.mulf
// CHECK-NEXT: "tt.reduce"(%y)
module {
  tt.func @sinks(%p: tensor<1024x!tt.ptr<f32>>, %weights: !tt.ptr<f32>, %n: i32) {
    %range = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32>
    %ns = tt.splat %n : i32 -> tensor<1024xi32>
    %mask = arith.cmpi slt, %range, %ns : tensor<1024xi32>
    %ws = tt.splat %weights : !tt.ptr<f32> -> tensor<1024x!tt.ptr<f32>>
    %at = tt.addptr %ws, %range : tensor<1024x!tt.ptr<f32>>, tensor<1024xi32>
    %w = tt.load %at, %mask : tensor<1024x!tt.ptr<f32>>
    %x = tt.load %p : tensor<1024x!tt.ptr<f32>>
    %sum = "tt.reduce"(%x) <{axis = 0 : i32}> ({
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      tt.reduce.return %c : f32
    }) : (tensor<1024xf32>) -> f32
    %sums = tt.splat %sum : f32 -> tensor<1024xf32>
    %y = arith.mulf %sums, %w : tensor<1024xf32>
    %total = "tt.reduce"(%y) <{axis = 0 : i32}> ({
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      tt.reduce.return %c : f32
    }) : (tensor<1024xf32>) -> f32
    tt.store %weights, %total : !tt.ptr<f32>
    tt.return
  }
}

// -----

// The reduction's barrier is all that lets every warp read the old value before one stores the new.
// CHECK-LABEL: @keeps_its_barrier
// CHECK:      %old = tt.load
// CHECK:      "tt.reduce"
// CHECK:      tt.store %scale
module {
  tt.func @keeps_its_barrier(%p: tensor<1024x!tt.ptr<f32>>, %scale: !tt.ptr<f32>) {
    %old = tt.load %scale : !tt.ptr<f32>
    %x = tt.load %p : tensor<1024x!tt.ptr<f32>>
    %new = "tt.reduce"(%x) <{axis = 0 : i32}> ({
    ^bb0(%a: f32, %b: f32):
      %c = arith.maxnumf %a, %b : f32
      tt.reduce.return %c : f32
    }) : (tensor<1024xf32>) -> f32
    tt.store %scale, %new : !tt.ptr<f32>
    %olds = tt.splat %old : f32 -> tensor<1024xf32>
    tt.store %p, %olds : tensor<1024x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// Arithmetic passes a store. A load passes no store, atomic, barrier, call or loop that writes.
// CHECK-LABEL: @memory
// CHECK-NEXT: %a = tt.load
// CHECK-NEXT: tt.store %p, %v
// CHECK-NEXT: %b = tt.load
// CHECK-NEXT: tt.atomic_rmw
// CHECK-NEXT: %c = tt.load
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: %d = tt.load
// CHECK-NEXT: tt.call
// CHECK-NEXT: %e = tt.load
// CHECK-NEXT: scf.for
// CHECK:      %square = arith.mulf
module {
  tt.func private @unknown()
  tt.func @memory(%p: !tt.ptr<f32>, %v: f32, %n: i32) {
    %a = tt.load %p : !tt.ptr<f32>
    %square = arith.mulf %a, %a : f32
    tt.store %p, %v : !tt.ptr<f32>
    %b = tt.load %p : !tt.ptr<f32>
    %old = tt.atomic_rmw fadd, relaxed, gpu, %p, %v : (!tt.ptr<f32>, f32) -> f32
    %c = tt.load %p : !tt.ptr<f32>
    gpu.barrier
    %d = tt.load %p : !tt.ptr<f32>
    tt.call @unknown() : () -> ()
    %e = tt.load %p : !tt.ptr<f32>
    scf.for %i = %n to %n step %n : i32 {
      tt.store %p, %v : !tt.ptr<f32>
    }
    %first = math.fma %square, %b, %c : f32
    %second = math.fma %first, %d, %e : f32
    tt.store %p, %second : !tt.ptr<f32>
    tt.return
  }
}

// -----

// Nothing enters a loop, and volatile loads keep their order.
// CHECK-LABEL: @stays
// CHECK-NEXT: %first = tt.load
// CHECK-NEXT: %second = tt.load
// CHECK-NEXT: %gap = arith.subf
// CHECK-NEXT: scf.for
// CHECK-NEXT: tt.store
module {
  tt.func @stays(%p: !tt.ptr<f32>, %n: i32) {
    %first = tt.load %p {isVolatile = true} : !tt.ptr<f32>
    %second = tt.load %p {isVolatile = true} : !tt.ptr<f32>
    %gap = arith.subf %second, %first : f32
    scf.for %i = %n to %n step %n : i32 {
      tt.store %p, %gap : !tt.ptr<f32>
    }
    tt.return
  }
}
