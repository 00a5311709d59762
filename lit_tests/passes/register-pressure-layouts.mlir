// RUN: triton-grf-opt --split-input-file --register-pressure %s | filecheck %s

// Each tensor is alone in the registers while `tt.get_program_id` runs.

#vector = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#tile = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [1, 32], warpsPerCTA = [4, 1], order = [1, 0]}>
#columns = #ttg.slice<{dim = 0, parent = #tile}>
module attributes {"ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 32 : i32} {
  tt.func @blocked(%wide: !tt.ptr<tensor<4096xf32, #vector>>, %half: !tt.ptr<tensor<4096xbf16, #vector>>,
                   %short: !tt.ptr<tensor<4xf32, #vector>>, %row: !tt.ptr<tensor<256xf32, #columns>>) {
    // 4096 elements of 4 bytes over 4 warps.
    // CHECK: {{^ *}}%i = tt.get_program_id x : i32 // live 4096 B
    %a = tt.load %wide : !tt.ptr<tensor<4096xf32, #vector>>
    %i = tt.get_program_id x : i32
    tt.store %wide, %a : !tt.ptr<tensor<4096xf32, #vector>>

    // CHECK: {{^ *}}%j = tt.get_program_id x : i32 // live 2048 B
    %b = tt.load %half : !tt.ptr<tensor<4096xbf16, #vector>>
    %j = tt.get_program_id x : i32
    tt.store %half, %b : !tt.ptr<tensor<4096xbf16, #vector>>

    // Every lane has the same four elements, so one copy serves the thread.
    // CHECK: {{^ *}}%k = tt.get_program_id x : i32 // live 16 B
    %c = tt.load %short : !tt.ptr<tensor<4xf32, #vector>>
    %k = tt.get_program_id x : i32
    tt.store %short, %c : !tt.ptr<tensor<4xf32, #vector>>

    // The warps are spread over the dimension that was sliced away: each holds the whole row.
    // CHECK: {{^ *}}%l = tt.get_program_id x : i32 // live 1024 B
    %d = tt.load %row : !tt.ptr<tensor<256xf32, #columns>>
    %l = tt.get_program_id x : i32
    tt.store %row, %d : !tt.ptr<tensor<256xf32, #columns>>
    tt.return
  }
}

// -----

// A hardware thread at SIMD16 holds half of what it does at SIMD32 with the same count per lane.
#narrow = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [16], warpsPerCTA = [8], order = [0]}>
module attributes {"ttg.num-warps" = 8 : i32, "ttg.threads-per-warp" = 16 : i32} {
  tt.func @simd16(%p: !tt.ptr<tensor<4096xf32, #narrow>>) {
    // CHECK: {{^ *}}%i = tt.get_program_id x : i32 // live 2048 B
    %a = tt.load %p : !tt.ptr<tensor<4096xf32, #narrow>>
    %i = tt.get_program_id x : i32
    tt.store %p, %a : !tt.ptr<tensor<4096xf32, #narrow>>
    tt.return
  }
}

// -----

// With 8 x 4 warps, each has 32 rows of A, 64 columns of B and their 32 x 64 of the result.
#mma = #triton_intel_gpu.dpas<{repeatCount = 8, systolicDepth = 8, executionSize = 16, opsPerChan = 2, threadsPerWarp = 16, warpsPerCTA = [8, 4], repCluster = [4, 2], A = [32, 16], B = [16, 32], C = [32, 32]}>
#a = #ttg.dot_op<{opIdx = 0, parent = #mma, kWidth = 1}>
#b = #ttg.dot_op<{opIdx = 1, parent = #mma, kWidth = 2}>
module attributes {"ttg.num-warps" = 32 : i32, "ttg.threads-per-warp" = 16 : i32} {
  // CHECK: {{^ *}}// %c 256x256xf32: {{[0-9]+}} B of 8192, passing
  // CHECK-NEXT: {{^ *}}// %y 32x256xf16: {{[0-9]+}} B of 4096, slice of a DPAS operand
  // CHECK-NEXT: {{^ *}}// %x 256x32xf16: {{[0-9]+}} B of 2048, slice of a DPAS operand
  tt.func @dpas(%pa: !tt.ptr<tensor<256x32xf16, #a>>, %pb: !tt.ptr<tensor<32x256xf16, #b>>, %pc: !tt.ptr<tensor<256x256xf32, #mma>>) {
    %c = tt.load %pc : !tt.ptr<tensor<256x256xf32, #mma>>
    %x = tt.load %pa : !tt.ptr<tensor<256x32xf16, #a>>
    %y = tt.load %pb : !tt.ptr<tensor<32x256xf16, #b>>
    %d = tt.dot %x, %y, %c : tensor<256x32xf16, #a> * tensor<32x256xf16, #b> -> tensor<256x256xf32, #mma>
    tt.store %pc, %d : !tt.ptr<tensor<256x256xf32, #mma>>
    tt.return
  }
}
