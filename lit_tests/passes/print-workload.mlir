// RUN: triton-grf-opt --print-workload %s | grep -v CHECK | filecheck %s

// All but four programs return at once. Their loops have 4 and, on average, 4 x 2.5 iterations.
// CHECK:      4 of 128 programs work, each on 704 B
// CHECK:      scf.for %i {{.*}} // 4 iterations
// CHECK:      scf.for %j {{.*}} // 10 iterations
module {
  tt.func @k(%x: !tt.ptr<f32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c4 = arith.constant 4 : i32
    %step = arith.constant 1024 : i32
    %program = tt.get_program_id x : i32
    %is_spare = arith.cmpi sge, %program, %c4 : i32
    cf.cond_br %is_spare, ^bb1, ^bb2
  ^bb1:
    tt.return
  ^bb2:
    %at = tt.splat %x : !tt.ptr<f32> -> tensor<16x!tt.ptr<f32>>
    %count = arith.addi %program, %c1 : i32
    scf.for %i = %c0 to %n step %step  : i32 {
      scf.for %j = %c0 to %count step %c1  : i32 {
        %inner = tt.load %at : tensor<16x!tt.ptr<f32>>
      }
    }
    %last = tt.load %at : tensor<16x!tt.ptr<f32>>
    tt.return
  }
}
