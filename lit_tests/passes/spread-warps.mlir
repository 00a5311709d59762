// RUN: %in-installed-dialect %s | triton-grf-opt --split-input-file --spread-warps | grep -v '^ *//' | filecheck %s
// RUN: triton-grf-opt %s --no-verify --split-input-file --spread-warps 2>&1 >/dev/null | filecheck %s --check-prefix=WHY

// Each part that is left as it is gets a remark.
// WHY:      spread-warps.mlir:{{[0-9]+}}:1: remark: spread-warps changed nothing: every warp has rows of its own
// WHY-NEXT: changed nothing: Triton has already shared out a dot's columns
// WHY-NEXT: changed nothing: `tt.atomic_rmw` may depend on the dots' layout
// WHY-NEXT: changed nothing: a `linear` layout may depend on the dots' layout

// 16 rows keep two warps busy, and the other six take columns. The accesses get barriers.
// CHECK:       warpsPerCTA = [2, 4], repCluster = [1, 1]}>
// CHECK-LABEL: @spreads
// CHECK:       tt.dot
// CHECK-NEXT:  gpu.barrier
// CHECK-NEXT:  tt.store %out
// CHECK-NEXT:  gpu.barrier
// CHECK-NEXT:  tt.store %sums
// CHECK-NEXT:  tt.return
#mma = #ttig.dpas<{repeatCount = 8, systolicDepth = 8, executionSize = 16, opsPerChan = 2, threadsPerWarp = 16, warpsPerCTA = [8, 1], repCluster = [1, 2]}>
#left = #ttg.dot_op<{opIdx = 0, parent = #mma, kWidth = 1}>
#right = #ttg.dot_op<{opIdx = 1, parent = #mma, kWidth = 2}>
module attributes {"ttg.num-warps" = 8 : i32, "ttg.threads-per-warp" = 16 : i32} {
  tt.func @spreads(%a: tensor<16x16xf16, #left>, %b: tensor<16x64xf16, #right>, %sums: tensor<16x64x!tt.ptr<f32>, #mma>, %out: tensor<16x64x!tt.ptr<f32>, #mma>) {
    %c = tt.load %sums : tensor<16x64x!tt.ptr<f32>, #mma>
    %d = tt.dot %a, %b, %c : tensor<16x16xf16, #left> * tensor<16x64xf16, #right> -> tensor<16x64xf32, #mma>
    tt.store %out, %d : tensor<16x64x!tt.ptr<f32>, #mma>
    tt.store %sums, %d : tensor<16x64x!tt.ptr<f32>, #mma>
    tt.return
  }
}

// -----

// Every warp has rows of its own.
// CHECK:       warpsPerCTA = [8, 1], repCluster = [1, 2]}>
// CHECK-LABEL: @busy
// CHECK-NOT:   gpu.barrier
// CHECK:       tt.return
#mma = #ttig.dpas<{repeatCount = 8, systolicDepth = 8, executionSize = 16, opsPerChan = 2, threadsPerWarp = 16, warpsPerCTA = [8, 1], repCluster = [1, 2]}>
#left = #ttg.dot_op<{opIdx = 0, parent = #mma, kWidth = 1}>
#right = #ttg.dot_op<{opIdx = 1, parent = #mma, kWidth = 2}>
module attributes {"ttg.num-warps" = 8 : i32, "ttg.threads-per-warp" = 16 : i32} {
  tt.func @busy(%a: tensor<64x16xf16, #left>, %b: tensor<16x64xf16, #right>, %sums: tensor<64x64x!tt.ptr<f32>, #mma>, %out: tensor<64x64x!tt.ptr<f32>, #mma>) {
    %c = tt.load %sums : tensor<64x64x!tt.ptr<f32>, #mma>
    %d = tt.dot %a, %b, %c : tensor<64x16xf16, #left> * tensor<16x64xf16, #right> -> tensor<64x64xf32, #mma>
    tt.store %out, %d : tensor<64x64x!tt.ptr<f32>, #mma>
    tt.store %sums, %d : tensor<64x64x!tt.ptr<f32>, #mma>
    tt.return
  }
}

// -----

// Triton has already shared the columns out.
// CHECK:       warpsPerCTA = [4, 2], repCluster = [1, 2]}>
// CHECK-LABEL: @tiled
// CHECK-NOT:   gpu.barrier
// CHECK:       tt.return
#mma = #ttig.dpas<{repeatCount = 8, systolicDepth = 8, executionSize = 16, opsPerChan = 2, threadsPerWarp = 16, warpsPerCTA = [4, 2], repCluster = [1, 2]}>
#left = #ttg.dot_op<{opIdx = 0, parent = #mma, kWidth = 1}>
#right = #ttg.dot_op<{opIdx = 1, parent = #mma, kWidth = 2}>
module attributes {"ttg.num-warps" = 8 : i32, "ttg.threads-per-warp" = 16 : i32} {
  tt.func @tiled(%a: tensor<16x16xf16, #left>, %b: tensor<16x64xf16, #right>, %sums: tensor<16x64x!tt.ptr<f32>, #mma>, %out: tensor<16x64x!tt.ptr<f32>, #mma>) {
    %c = tt.load %sums : tensor<16x64x!tt.ptr<f32>, #mma>
    %d = tt.dot %a, %b, %c : tensor<16x16xf16, #left> * tensor<16x64xf16, #right> -> tensor<16x64xf32, #mma>
    tt.store %out, %d : tensor<16x64x!tt.ptr<f32>, #mma>
    tt.store %sums, %d : tensor<16x64x!tt.ptr<f32>, #mma>
    tt.return
  }
}

// -----

// An op that is not known to follow any DPAS layout uses it.
// CHECK:       warpsPerCTA = [8, 1], repCluster = [1, 2]}>
// CHECK-LABEL: @atomic
// CHECK-NOT:   gpu.barrier
// CHECK:       tt.return
#mma = #ttig.dpas<{repeatCount = 8, systolicDepth = 8, executionSize = 16, opsPerChan = 2, threadsPerWarp = 16, warpsPerCTA = [8, 1], repCluster = [1, 2]}>
#left = #ttg.dot_op<{opIdx = 0, parent = #mma, kWidth = 1}>
#right = #ttg.dot_op<{opIdx = 1, parent = #mma, kWidth = 2}>
module attributes {"ttg.num-warps" = 8 : i32, "ttg.threads-per-warp" = 16 : i32} {
  tt.func @atomic(%a: tensor<16x16xf16, #left>, %b: tensor<16x64xf16, #right>, %sums: tensor<16x64x!tt.ptr<f32>, #mma>, %out: tensor<16x64x!tt.ptr<f32>, #mma>) {
    %c = tt.load %sums : tensor<16x64x!tt.ptr<f32>, #mma>
    %d = tt.dot %a, %b, %c : tensor<16x16xf16, #left> * tensor<16x64xf16, #right> -> tensor<16x64xf32, #mma>
    %old = tt.atomic_rmw fadd, relaxed, gpu, %sums, %d : (tensor<16x64x!tt.ptr<f32>, #mma>, tensor<16x64xf32, #mma>) -> tensor<16x64xf32, #mma>
    tt.return
  }
}

// -----

// A linear layout may have been worked out from the DPAS one.
// CHECK:       warpsPerCTA = [8, 1], repCluster = [1, 2]}>
// CHECK-LABEL: @linear
// CHECK-NOT:   gpu.barrier
// CHECK:       tt.return
#mma = #ttig.dpas<{repeatCount = 8, systolicDepth = 8, executionSize = 16, opsPerChan = 2, threadsPerWarp = 16, warpsPerCTA = [8, 1], repCluster = [1, 2]}>
#left = #ttg.dot_op<{opIdx = 0, parent = #mma, kWidth = 1}>
#right = #ttg.dot_op<{opIdx = 1, parent = #mma, kWidth = 2}>
#linear = #ttg.linear<{register = [], lane = [[1], [2], [4], [8]], warp = [[0], [0], [0]], block = []}>
module attributes {"ttg.num-warps" = 8 : i32, "ttg.threads-per-warp" = 16 : i32} {
  tt.func @linear(%a: tensor<16x16xf16, #left>, %b: tensor<16x64xf16, #right>, %sums: tensor<16x64x!tt.ptr<f32>, #mma>, %out: tensor<16x64x!tt.ptr<f32>, #mma>) {
    %c = tt.load %sums : tensor<16x64x!tt.ptr<f32>, #mma>
    %d = tt.dot %a, %b, %c : tensor<16x16xf16, #left> * tensor<16x64xf16, #right> -> tensor<16x64xf32, #mma>
    tt.store %out, %d : tensor<16x64x!tt.ptr<f32>, #mma>
    tt.store %sums, %d : tensor<16x64x!tt.ptr<f32>, #mma>
    tt.return
  }
}
