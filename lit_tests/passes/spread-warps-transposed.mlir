// triton-xpu 3.3 never writes these layouts, so it is not asked to verify them.
// RUN: triton-grf-opt %s --no-verify --split-input-file --spread-warps | grep -v '^ *//' | filecheck %s

// Two warps take the next 16 columns out of the registers. Nothing else moves.
// CHECK: register = {{\[}}[0, 1], [0, 2], [0, 4], [0, 8], [32, 0]], lane = {{\[}}[1, 0], [2, 0], [4, 0], [8, 0]], warp = {{\[}}[16, 0], [0, 0]]
// CHECK: warpsPerCTA = [2, 2], repCluster = [1, 1]}>
#linear = #ttg.linear<{register = [[0, 1], [0, 2], [0, 4], [0, 8], [16, 0], [32, 0]], lane = [[1, 0], [2, 0], [4, 0], [8, 0]], warp = [[0, 0], [0, 0]], block = []}>
#mma = #ttig.dpas<{repeatCount = 8, systolicDepth = 8, executionSize = 16, opsPerChan = 2, threadsPerWarp = 16, warpsPerCTA = [4, 1], repCluster = [1, 2]}>
#left = #ttg.dot_op<{opIdx = 0, parent = #mma, kWidth = 1}>
#right = #ttg.dot_op<{opIdx = 1, parent = #mma, kWidth = 2}>
module attributes {"ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 16 : i32} {
  tt.func @right(%a: tensor<16x16xf16, #left>, %b: tensor<64x16xf16, #linear>, %c: tensor<16x64xf32, #mma>) {
    %0 = tt.trans %b {order = array<i32: 1, 0>} : tensor<64x16xf16, #linear> -> tensor<16x64xf16, #right>
    %1 = tt.dot %a, %0, %c : tensor<16x16xf16, #left> * tensor<16x64xf16, #right> -> tensor<16x64xf32, #mma>
    tt.return
  }
}

// -----

// One layout is the transpose of both operands, which would now differ.
// CHECK: warp = {{\[}}[0, 0], [0, 0]]
// CHECK: warpsPerCTA = [4, 1], repCluster = [1, 1]}>
#linear = #ttg.linear<{register = [[0, 1], [0, 2], [0, 4], [0, 8]], lane = [[1, 0], [2, 0], [4, 0], [8, 0]], warp = [[0, 0], [0, 0]], block = []}>
#mma = #ttig.dpas<{repeatCount = 8, systolicDepth = 8, executionSize = 16, opsPerChan = 2, threadsPerWarp = 16, warpsPerCTA = [4, 1], repCluster = [1, 1]}>
#left = #ttg.dot_op<{opIdx = 0, parent = #mma, kWidth = 1}>
#right = #ttg.dot_op<{opIdx = 1, parent = #mma, kWidth = 2}>
module attributes {"ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 16 : i32} {
  tt.func @both(%b: tensor<16x16xf16, #linear>, %c: tensor<16x16xf32, #mma>) {
    %0 = tt.trans %b {order = array<i32: 1, 0>} : tensor<16x16xf16, #linear> -> tensor<16x16xf16, #left>
    %1 = tt.trans %b {order = array<i32: 1, 0>} : tensor<16x16xf16, #linear> -> tensor<16x16xf16, #right>
    %2 = tt.dot %0, %1, %c : tensor<16x16xf16, #left> * tensor<16x16xf16, #right> -> tensor<16x16xf32, #mma>
    tt.return
  }
}
