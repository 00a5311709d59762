// With no pass, the output is the input, byte for byte.
// RUN: triton-grf-opt %s -o %t && diff %s %t
// RUN: triton-grf-opt < %s > %t && diff %s %t

#blocked = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [2, 16], warpsPerCTA = [4, 1], order = [1, 0]}>
#rows = #ttg.slice<{dim = 1, parent = #blocked}>
#loc = loc("a {odd} %name // (.py":3:0)
module attributes {"ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 32 : i32} {
  tt.func public @k(%p: !tt.ptr<f32> {tt.divisibility = 16 : i32} loc(#loc),
                    %n : i32) attributes {noinline = false} {
    %low = arith.constant dense<0xFF800000> : tensor<8x64xf32, #blocked> loc(#loc1)  // -inf
    %tiny = arith.constant 9.99999997E-7 : f32

    %top = "tt.reduce"(%low) <{axis = 1 : i32}> ({
    ^bb0(%a: f32 loc(unknown), %b: f32 loc(unknown)):
      %m = arith.maxnumf %a, %b : f32
      tt.reduce.return %m : f32
    }) : (tensor<8x64xf32, #blocked>)
       -> tensor<8xf32, #rows> loc(callsite(#loc1 at #loc))
    tt.print " %missing } \22" {hex = false, isSigned = array<i32: 0>} : %tiny : f32
    tt.return
  } loc(#loc)
} loc(#loc)
#loc1 = loc("low"(#loc))

{-#
  external_resources: {
    mlir_reproducer: { pipeline: "builtin.module(cse)" }
  }
#-}
