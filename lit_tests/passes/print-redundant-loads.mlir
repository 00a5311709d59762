// RUN: triton-grf-opt --print-redundant-loads %s | grep -v '^ *//' | filecheck %s

#l = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 32 : i32} {
  tt.func @k(%whole: tensor<128x!tt.ptr<i32>, #l>, %half: tensor<64x!tt.ptr<i32>, #l>, %one: !tt.ptr<i32>) {
    // Every warp has elements of its own.
    // CHECK: %a = {{.*}} mask 0b0{{$}}
    %a = tt.load %whole : tensor<128x!tt.ptr<i32>, #l>
    // Warps 2 and 3 get copies of what warps 0 and 1 get.
    // CHECK: %b = {{.*}} mask 0b10{{$}}
    %b = tt.load %half : tensor<64x!tt.ptr<i32>, #l>
    // A branch for each element does not make every warp use its copy.
    %mapped = "tt.map_elementwise"(%b) ({
    ^bb0(%element: i32):
      %is_odd = arith.trunci %element : i32 to i1
      scf.if %is_odd {
      }
      tt.map_elementwise.return %element : i32
    }) : (tensor<64xi32, #l>) -> tensor<64xi32, #l>
    // Only warp 0 stores a scalar.
    // CHECK: %c = {{.*}} mask 0b11111111{{$}}
    %c = tt.load %one : !tt.ptr<i32>
    tt.store %one, %c : !tt.ptr<i32>
    // Every warp needs a scalar that is applied to a whole tensor, or that bounds a loop.
    // CHECK: %d = {{.*}} mask 0b0{{$}}
    // CHECK: %e = {{.*}} mask 0b0{{$}}
    %d = tt.load %one : !tt.ptr<i32>
    %e = tt.load %one : !tt.ptr<i32>
    scf.for %i = %e to %e step %e : i32 {
      %all = tt.splat %d : i32 -> tensor<128xi32, #l>
      tt.store %whole, %all : tensor<128x!tt.ptr<i32>, #l>
    }
    tt.return
  }
}
