// RUN: triton-grf-opt --print-pointer-origins %s | grep -v '^ *//' | filecheck %s

module {
  tt.func public @k(%a: !tt.ptr<i64>, %b: !tt.ptr<i64>, %c: !tt.ptr<i64>, %n: i32, %flag: i1) {
    // A pointer that a loop advances stays in its buffer. Two that it swaps may be in either.
    // CHECK: tt.load %p {{.*}} // into %c{{$}}
    // CHECK: tt.load %q {{.*}} // into %a, %b{{$}}
    %last:3 = scf.for %i = %n to %n step %n iter_args(%p = %c, %q = %a, %r = %b) -> (!tt.ptr<i64>, !tt.ptr<i64>, !tt.ptr<i64>) : i32 {
      %x = tt.load %p : !tt.ptr<i64>
      %y = tt.load %q : !tt.ptr<i64>
      %next = tt.addptr %p, %y : !tt.ptr<i64>, i64
      scf.yield %next, %r, %q : !tt.ptr<i64>, !tt.ptr<i64>, !tt.ptr<i64>
    }
    // CHECK: tt.load %chosen {{.*}} // into %a, %c{{$}}
    %chosen = scf.if %flag -> (!tt.ptr<i64>) {
      scf.yield %a : !tt.ptr<i64>
    } else {
      scf.yield %last#0 : !tt.ptr<i64>
    }
    %address = tt.load %chosen : !tt.ptr<i64>
    // A pointer that was an integer may be in any.
    // CHECK: tt.store %made{{.*}} // into %a, %b, %c{{$}}
    %made = tt.int_to_ptr %address : i64 -> !tt.ptr<i64>
    tt.store %made, %address : !tt.ptr<i64>
    tt.call @callee(%b) : (!tt.ptr<i64>) -> ()
    tt.return
  }
  // CHECK: tt.load %passed {{.*}} // into %b{{$}}
  tt.func private @callee(%passed: !tt.ptr<i64>) {
    %z = tt.load %passed : !tt.ptr<i64>
    tt.return
  }
}
