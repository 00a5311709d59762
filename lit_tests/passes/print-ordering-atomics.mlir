// RUN: triton-grf-opt --split-input-file --print-ordering-atomics %s | grep -v '^ *//' | filecheck %s

// CHECK: %ignored = {{.*}} // gives no order
// CHECK: %used = {{.*}} // orders
// CHECK: tt.atomic_poll {{.*}} // orders
module {
  tt.func @results(%p: !tt.ptr<i32>, %v: i32) {
    %ignored = tt.atomic_rmw add, acq_rel, gpu, %p, %v : (!tt.ptr<i32>, i32) -> i32
    %used = tt.atomic_rmw add, acq_rel, gpu, %p, %v : (!tt.ptr<i32>, i32) -> i32
    tt.store %p, %used : !tt.ptr<i32>
    %matched = tt.atomic_poll acquire, gpu, %p, %v : !tt.ptr<i32>, i32 -> i1
    tt.return
  }
}

// -----

// After a relaxed poll, an atomic whose result is unused is the fence.
// CHECK: %fence = {{.*}} // orders
module {
  tt.func @fenced(%p: !tt.ptr<i32>, %v: i32) {
    %matched = tt.atomic_poll relaxed, gpu, %p, %v : !tt.ptr<i32>, i32 -> i1
    %fence = tt.atomic_rmw add, acquire, gpu, %p, %v : (!tt.ptr<i32>, i32) -> i32
    tt.return
  }
}

// -----

// A work queue whose first tile is the program's id.
// CHECK: %ticket = {{.*}} // gives no order
module {
  tt.func @queue(%counter: !tt.ptr<i32>, %out: !tt.ptr<i32>, %n: i32) {
    %one = arith.constant 1 : i32
    %first = tt.get_program_id x : i32
    %programs = tt.get_num_programs x : i32
    %last = scf.while (%tested = %first) : (i32) -> i32 {
      %more = arith.cmpi slt, %tested, %n : i32
      scf.condition(%more) %tested : i32
    } do {
    ^bb0(%tile: i32):
      tt.store %out, %tile : !tt.ptr<i32>
      %ticket = tt.atomic_rmw add, acq_rel, gpu, %counter, %one : (!tt.ptr<i32>, i32) -> i32
      %next = arith.addi %ticket, %programs : i32
      scf.yield %next : i32
    }
    tt.return
  }
}
