// RUN: triton-grf-opt --print-summary %s | grep -v -e CHECK -e LINES | filecheck %s
// RUN: triton-grf-opt --print-source-lines %s | grep -v -e CHECK -e LINES | filecheck %s --check-prefix=LINES

// CHECK:      prefetch_counts: [0, 1]
// CHECK-NEXT: has_branch_with_tensor_result: False
// CHECK-NEXT: most_multiplications_in_a_dot: 4096
// CHECK-NEXT: unchecked_names: ('new.prefetch',)

// LINES:      line 3: accesses=[Access(is_store=False, size_bytes=512, scatter=None, dots=(('k.py', 4), ('k.py', 4)), by_pointers=False, arguments=(1,), is_gather=False, rank=2)]
// LINES-NEXT: line 4: dots=['f16'], has_scalar_dot=True
// LINES-NEXT: line 6: divides_i64=True
#l = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [2, 16], warpsPerCTA = [4, 1], order = [1, 0]}>
module {
  tt.func @k(%n: i64, %p: !tt.ptr<tensor<16x16xf16, #l>>, %c: tensor<16x16xf32, #l>) {
    %a = tt.load %p : !tt.ptr<tensor<16x16xf16, #l>> loc("k.py":3:1)
    %d = tt.dot %a, %a, %c : tensor<16x16xf16, #l> * tensor<16x16xf16, #l> -> tensor<16x16xf32, #l> loc("k.py":4:1)
    scf.for %i = %n to %n step %n : i64 {
      new.prefetch %p
      %q = arith.divsi %i, %n : i64 loc("k.py":6:1)
    }
    tt.return
  }
}
