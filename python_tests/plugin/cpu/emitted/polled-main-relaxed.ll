; {"num_warps": 2, "threads_per_warp": 32, "shared": 0, "signature": {"parts": "*fp32", "done": "*i32", "out": "*fp32", "SEM": "constexpr"}}
; ModuleID = 'LLVMDialectModule'
source_filename = "LLVMDialectModule"
target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-n8:16:32:64"
target triple = "spir64-unknown-unknown"

; Function Attrs: convergent mustprogress nounwind willreturn
declare spir_func void @_Z22__spirv_ControlBarrieriii(i32, i32, i32) local_unnamed_addr #0

; Function Attrs: mustprogress nounwind willreturn
declare spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vib(ptr addrspace(1), i32, i1) local_unnamed_addr #1

; Function Attrs: convergent mustprogress nounwind willreturn
declare spir_func float @_Z27__spirv_GroupNonUniformFAddiifj(i32, i32, float, i32) local_unnamed_addr #0

; Function Attrs: convergent mustprogress nounwind willreturn
declare spir_func void @_Z7barrierj(i32) local_unnamed_addr #0

; Function Attrs: mustprogress nofree nosync nounwind willreturn memory(none)
declare spir_func i64 @_Z12get_local_idj(i32) local_unnamed_addr #2

; Function Attrs: mustprogress nofree nosync nounwind willreturn memory(none)
declare spir_func i64 @_Z12get_group_idj(i32) local_unnamed_addr #2

; Function Attrs: nounwind
define spir_kernel void @polled(ptr addrspace(1) %0, ptr addrspace(1) nofree captures(none) %1, ptr addrspace(1) %2, ptr addrspace(1) nofree readnone captures(none) %3, ptr addrspace(1) nofree readnone captures(none) %4) local_unnamed_addr #3 !reqd_work_group_size !7 !intel_reqd_sub_group_size !8 {
  %6 = tail call spir_func i64 @_Z12get_local_idj(i32 0) #4
  %7 = trunc i64 %6 to i32
  %8 = lshr i32 %7, 5
  %9 = and i32 %8, 1
  %10 = tail call spir_func i64 @_Z12get_group_idj(i32 0) #4
  %sext = shl i64 %10, 32
  %11 = ashr exact i64 %sext, 30
  %12 = getelementptr i8, ptr addrspace(1) %0, i64 %11
  %13 = and i32 %7, 31
  %14 = or i32 %9, %13
  %15 = icmp eq i32 %14, 0
  tail call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vib(ptr addrspace(1) %12, i32 1065353216, i1 %15) #5
  tail call spir_func void @_Z22__spirv_ControlBarrieriii(i32 2, i32 2, i32 528) #6
  br i1 %15, label %16, label %.thread

16:                                               ; preds = %5
  %17 = atomicrmw add ptr addrspace(1) %1, i32 1 release, align 4
  %18 = and i64 %10, 4294967295
  %19 = icmp eq i64 %18, 3
  br i1 %19, label %.preheader, label %29

.thread:                                          ; preds = %5
  %20 = and i64 %10, 4294967295
  %21 = icmp eq i64 %20, 3
  br i1 %21, label %.thread1, label %29

.preheader:                                       ; preds = %16, %.preheader
  %22 = load atomic i32, ptr addrspace(1) %1 syncscope("device") monotonic, align 4
  %23 = icmp eq i32 %22, 4
  br i1 %23, label %.thread1, label %.preheader

.thread1:                                         ; preds = %.preheader, %.thread
  tail call spir_func void @_Z7barrierj(i32 3) #6
  %24 = and i64 %6, 3
  %25 = getelementptr [4 x i8], ptr addrspace(1) %0, i64 %24
  %26 = load float, ptr addrspace(1) %25, align 4
  %27 = tail call spir_func float @_Z27__spirv_GroupNonUniformFAddiifj(i32 3, i32 3, float %26, i32 4) #6
  %28 = bitcast float %27 to i32
  tail call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vib(ptr addrspace(1) %2, i32 %28, i1 %15) #5
  br label %29

29:                                               ; preds = %.thread, %.thread1, %16
  ret void
}

attributes #0 = { convergent mustprogress nounwind willreturn }
attributes #1 = { mustprogress nounwind willreturn }
attributes #2 = { mustprogress nofree nosync nounwind willreturn memory(none) }
attributes #3 = { nounwind }
attributes #4 = { nounwind willreturn memory(none) }
attributes #5 = { nounwind willreturn }
attributes #6 = { convergent nounwind willreturn }

!llvm.module.flags = !{!0, !1, !2, !3}
!opencl.spir.version = !{!4}
!spirv.Source = !{!5}

!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = !{i32 1, !"wchar_size", i32 4}
!2 = !{i32 1, !"sycl-device", i32 1}
!3 = !{i32 7, !"frame-pointer", i32 2}
!4 = !{i32 1, i32 2}
!5 = !{i32 3, i32 100000}
!7 = !{i32 64, i32 1, i32 1}
!8 = !{i32 32}
