// RUN: triton-grf-opt %s --split-input-file --spread-warps 2>%t | grep -v '^ *//' | filecheck %s
// RUN: filecheck %s --check-prefix=WHY < %t

// One row: every lane and warp takes columns, and the accesses get barriers.
// CHECK:       sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [1, 8], order = [1, 0]
// CHECK-LABEL: @one_row
// CHECK:       gpu.barrier
// CHECK-NEXT:  tt.store
#blocked = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [8, 1], order = [1, 0]}>
module attributes {"ttg.num-warps" = 8 : i32, "ttg.threads-per-warp" = 32 : i32} {
  tt.func @one_row(%p: tensor<1x1024x!tt.ptr<f32>, #blocked>) {
    %x = tt.load %p : tensor<1x1024x!tt.ptr<f32>, #blocked>
    tt.store %p, %x : tensor<1x1024x!tt.ptr<f32>, #blocked>
    tt.return
  }
}

// -----

// The rows keep the lanes that they need, and the columns take no more than they have use for.
// CHECK:       threadsPerWarp = [4, 8], warpsPerCTA = [4, 2]
// CHECK-LABEL: @few_columns
#blocked = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [8, 1], order = [1, 0]}>
module attributes {"ttg.num-warps" = 8 : i32, "ttg.threads-per-warp" = 32 : i32} {
  tt.func @few_columns(%p: tensor<4x16x!tt.ptr<f32>, #blocked>) {
    %x = tt.load %p : tensor<4x16x!tt.ptr<f32>, #blocked>
    tt.store %p, %x : tensor<4x16x!tt.ptr<f32>, #blocked>
    tt.return
  }
}

// -----

// CHECK:       threadsPerWarp = [32, 1], warpsPerCTA = [8, 1]
// CHECK-LABEL: @busy
// WHY:         changed nothing: no lane repeats another's row
#blocked = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [8, 1], order = [1, 0]}>
module attributes {"ttg.num-warps" = 8 : i32, "ttg.threads-per-warp" = 32 : i32} {
  tt.func @busy(%p: tensor<256x64x!tt.ptr<f32>, #blocked>) {
    %x = tt.load %p : tensor<256x64x!tt.ptr<f32>, #blocked>
    tt.store %p, %x : tensor<256x64x!tt.ptr<f32>, #blocked>
    tt.return
  }
}

// -----

// CHECK:       threadsPerWarp = [32, 1], warpsPerCTA = [8, 1]
// CHECK-LABEL: @atomic
// WHY-NEXT:    changed nothing: `tt.atomic_rmw` may depend on the rows' layout
#blocked = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [8, 1], order = [1, 0]}>
module attributes {"ttg.num-warps" = 8 : i32, "ttg.threads-per-warp" = 32 : i32} {
  tt.func @atomic(%p: tensor<1x1024x!tt.ptr<f32>, #blocked>) {
    %x = tt.load %p : tensor<1x1024x!tt.ptr<f32>, #blocked>
    %old = tt.atomic_rmw fadd, relaxed, gpu, %p, %x : (tensor<1x1024x!tt.ptr<f32>, #blocked>, tensor<1x1024xf32, #blocked>) -> tensor<1x1024xf32, #blocked>
    tt.return
  }
}
