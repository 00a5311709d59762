// RUN: triton-grf-opt --split-input-file --order-accesses --order-accesses %s | grep -v '^ *//' | filecheck %s

// Loads need no order among themselves. Any two arguments may be one tensor.
// CHECK-LABEL: @straight
// CHECK-NEXT:  tt.load %p
// CHECK-NEXT:  tt.load %q
// CHECK-NEXT:  gpu.barrier
// CHECK-NEXT:  tt.store %r
// CHECK-NEXT:  gpu.barrier
// CHECK-NEXT:  tt.atomic_rmw
// CHECK-NEXT:  gpu.barrier
// CHECK-NEXT:  tt.load %p
// CHECK-NEXT:  tt.return
module {
  tt.func @straight(%p: !tt.ptr<f32>, %q: !tt.ptr<f32>, %r: !tt.ptr<f32>) {
    %a = tt.load %p : !tt.ptr<f32>
    %b = tt.load %q : !tt.ptr<f32>
    tt.store %r, %a : !tt.ptr<f32>
    %old = tt.atomic_rmw fadd, relaxed, gpu, %q, %b : (!tt.ptr<f32>, f32) -> f32
    %c = tt.load %p : !tt.ptr<f32>
    tt.return
  }
}

// -----

// A loop that only reads gets one before it at most. In one that writes, the next round's load follows the store.
// CHECK-LABEL: @loops
// CHECK-NEXT:  tt.store
// CHECK-NEXT:  gpu.barrier
// CHECK-NEXT:  scf.for
// CHECK-NEXT:  tt.load
// CHECK-NEXT:  }
// CHECK-NEXT:  scf.for
// CHECK-NEXT:  gpu.barrier
// CHECK-NEXT:  tt.load
// CHECK-NEXT:  gpu.barrier
// CHECK-NEXT:  tt.store
// CHECK-NEXT:  }
// CHECK-NEXT:  tt.return
module {
  tt.func @loops(%p: !tt.ptr<f32>, %n: i32, %v: f32) {
    tt.store %p, %v : !tt.ptr<f32>
    scf.for %i = %n to %n step %n : i32 {
      %a = tt.load %p : !tt.ptr<f32>
    }
    scf.for %i = %n to %n step %n : i32 {
      %a = tt.load %p : !tt.ptr<f32>
      tt.store %p, %a : !tt.ptr<f32>
    }
    tt.return
  }
}

// -----

// A barrier counts only if every path passes it. Two arms never both run.
// CHECK-LABEL: @branches
// CHECK-NEXT:  tt.load
// CHECK-NEXT:  scf.if
// CHECK-NEXT:  gpu.barrier
// CHECK-NEXT:  tt.store
// CHECK-NEXT:  } else {
// CHECK-NEXT:  tt.load
// CHECK-NEXT:  }
// CHECK-NEXT:  scf.if
// CHECK-NEXT:  gpu.barrier
// CHECK-NEXT:  }
// CHECK-NEXT:  gpu.barrier
// CHECK-NEXT:  tt.load
module {
  tt.func @branches(%p: !tt.ptr<f32>, %c: i1) {
    %a = tt.load %p : !tt.ptr<f32>
    scf.if %c {
      gpu.barrier
      tt.store %p, %a : !tt.ptr<f32>
    } else {
      %b = tt.load %p : !tt.ptr<f32>
    }
    scf.if %c {
      gpu.barrier
    }
    %d = tt.load %p : !tt.ptr<f32>
    tt.return
  }
}
