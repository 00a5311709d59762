; {"num_warps": 2, "threads_per_warp": 32, "shared": 8, "signature": {"out": "*i64"}}
; ModuleID = 'LLVMDialectModule'
source_filename = "LLVMDialectModule"
target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-n8:16:32:64"
target triple = "spir64-unknown-unknown"

@global_smem.0 = internal unnamed_addr addrspace(3) global i1 undef, align 16

; Function Attrs: mustprogress nounwind willreturn
declare spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vlb(ptr addrspace(1), i64, i1) local_unnamed_addr #0

; Function Attrs: convergent mustprogress nounwind willreturn
declare spir_func void @_Z7barrierj(i32) local_unnamed_addr #1

; Function Attrs: mustprogress nofree nosync nounwind willreturn memory(none)
declare spir_func i64 @_Z12get_local_idj(i32) local_unnamed_addr #2

; Function Attrs: mustprogress nounwind willreturn
declare spir_func i64 @_Z27__spirv_ReadClockKHR_Rulongi(i32) local_unnamed_addr #0

declare spir_func i32 @__builtin_IB_slice_id() local_unnamed_addr

declare spir_func i32 @__builtin_IB_dual_subslice_id() local_unnamed_addr

define spir_kernel void @timed(ptr addrspace(1) %0, ptr addrspace(1) nofree readnone captures(none) %1, ptr addrspace(1) nofree readnone captures(none) %2) local_unnamed_addr !reqd_work_group_size !7 !intel_reqd_sub_group_size !8 {
  %4 = tail call spir_func i64 @_Z12get_local_idj(i32 0) #3
  %5 = tail call spir_func i64 @_Z27__spirv_ReadClockKHR_Rulongi(i32 1)
  %6 = and i64 %4, 63
  %7 = icmp eq i64 %6, 0
  br i1 %7, label %8, label %.critedge

8:                                                ; preds = %3
  %9 = tail call spir_func i64 @_Z27__spirv_ReadClockKHR_Rulongi(i32 1) #4
  %10 = lshr i64 %9, 1
  br label %11

11:                                               ; preds = %15, %8
  %12 = load atomic i64, ptr addrspace(1) %0 syncscope("device") monotonic, align 8
  %13 = icmp eq i64 %12, 1
  br i1 %13, label %14, label %15

14:                                               ; preds = %11
  fence syncscope("device") acquire
  br label %.loopexit

15:                                               ; preds = %11
  %16 = tail call spir_func i64 @_Z27__spirv_ReadClockKHR_Rulongi(i32 1) #4
  %17 = lshr i64 %16, 1
  %18 = sub nsw i64 %17, %10
  %19 = icmp ugt i64 %18, 9999
  br i1 %19, label %.loopexit, label %11

.loopexit:                                        ; preds = %15, %14
  store i1 %13, ptr addrspace(3) @global_smem.0, align 16
  br label %.critedge

.critedge:                                        ; preds = %3, %.loopexit
  %20 = getelementptr i8, ptr addrspace(1) %0, i64 8
  %21 = lshr i64 %5, 1
  tail call spir_func void @_Z7barrierj(i32 3) #5
  %22 = load i1, ptr addrspace(3) @global_smem.0, align 16
  %23 = zext i1 %22 to i64
  tail call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vlb(ptr addrspace(1) %20, i64 %23, i1 %7) #4
  %24 = getelementptr i8, ptr addrspace(1) %0, i64 16
  %25 = tail call spir_func i64 @_Z27__spirv_ReadClockKHR_Rulongi(i32 1)
  %26 = lshr i64 %25, 1
  %27 = sub nsw i64 %26, %21
  tail call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vlb(ptr addrspace(1) %24, i64 %27, i1 %7) #4
  %28 = getelementptr i8, ptr addrspace(1) %0, i64 24
  %29 = tail call spir_func i32 @__builtin_IB_slice_id()
  %30 = tail call spir_func i32 @__builtin_IB_dual_subslice_id()
  %31 = shl i32 %29, 8
  %32 = or i32 %31, %30
  %33 = sext i32 %32 to i64
  tail call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vlb(ptr addrspace(1) %28, i64 %33, i1 %7) #4
  ret void
}

attributes #0 = { mustprogress nounwind willreturn }
attributes #1 = { convergent mustprogress nounwind willreturn }
attributes #2 = { mustprogress nofree nosync nounwind willreturn memory(none) }
attributes #3 = { nounwind willreturn memory(none) }
attributes #4 = { nounwind willreturn }
attributes #5 = { convergent nounwind willreturn }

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
