// RUN: triton-grf-opt --split-input-file --print-warp-dependence %s | grep -v '^ *//' | filecheck %s

// CHECK: @copies{{.*}} // aliasing: `tt.store` may overtake
module {
  tt.func @copies(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>) {
    %value = tt.load %x : !tt.ptr<f32>
    tt.store %y, %value : !tt.ptr<f32>
    tt.return
  }
}

// -----

// CHECK: @has_a_barrier{{.*}} // any warp count will do
module {
  tt.func @has_a_barrier(%x: !tt.ptr<f32>) {
    %value = tt.load %x : !tt.ptr<f32>
    gpu.barrier
    tt.store %x, %value : !tt.ptr<f32>
    tt.return
  }
}

// -----

// The branch is on memory that the kernel writes, although the load is in a callee.
// CHECK: @first_comer{{.*}} // values: `scf.if` depends on memory that the kernel writes
module {
  tt.func public @first_comer(%flag: !tt.ptr<i1>) {
    %is_set = tt.call @peek(%flag) : (!tt.ptr<i1>) -> i1
    scf.if %is_set {
      tt.store %flag, %is_set : !tt.ptr<i1>
    }
    tt.return
  }
  tt.func private @peek(%pointer: !tt.ptr<i1>) -> i1 {
    %value = tt.load %pointer : !tt.ptr<i1>
    tt.return %value : i1
  }
}
