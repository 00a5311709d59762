// RUN: triton-grf-opt --restore-access-order %s | grep -v '^ *//' | filecheck %s

// The marks give the source's order. The store takes what it needs with it, and the rest stays.
// CHECK:      %first = tt.load %p : !tt.ptr<i32> loc("k.py":1:1)
// CHECK-NEXT: %sum = arith.addi %first, %i
// CHECK-NEXT: tt.store %p, %sum : !tt.ptr<i32> loc("k.py":2:1)
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: %second = tt.load %p
// CHECK-NEXT: %unrelated = arith.muli
module {
  tt.func @k(%p: !tt.ptr<i32>, %n: i32) {
    scf.for %i = %n to %n step %n : i32 {
      %first = tt.load %p : !tt.ptr<i32> loc("grf.0"("k.py":1:1))
      %second = tt.load %p : !tt.ptr<i32> loc("grf.3"("k.py":4:1))
      %unrelated = arith.muli %i, %i : i32
      %sum = arith.addi %first, %i : i32
      tt.store %p, %sum : !tt.ptr<i32> loc("grf.1"("k.py":2:1))
      gpu.barrier loc("grf.2"("k.py":3:1))
    }
    tt.return
  }
}
