; {"num_warps": 2, "threads_per_warp": 32, "shared": 8, "signature": {"x": "*bf16", "out": "*bf16", "n": "i32"}}
; ModuleID = 'LLVMDialectModule'
source_filename = "LLVMDialectModule"
target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-n8:16:32:64"
target triple = "spir64-unknown-unknown"

; Function Attrs: mustprogress nounwind willreturn
declare spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vsb(ptr addrspace(1), i16, i1) local_unnamed_addr #0

; Function Attrs: mustprogress nounwind willreturn
declare spir_func i16 @_Z27__spirv_PredicatedLoadINTELPU3AS1vbs(ptr addrspace(1), i1, i16) local_unnamed_addr #0

; Function Attrs: mustprogress nofree nosync nounwind willreturn memory(none)
declare spir_func i16 @_Z27__spirv_ConvertFToBF16INTELf(float) local_unnamed_addr #1

; Function Attrs: convergent mustprogress nounwind willreturn
declare spir_func float @_Z27__spirv_GroupNonUniformFAddiifj(i32, i32, float, i32) local_unnamed_addr #2

; Function Attrs: convergent mustprogress nounwind willreturn
declare spir_func void @_Z7barrierj(i32) local_unnamed_addr #2

; Function Attrs: convergent mustprogress nounwind willreturn
declare spir_func float @_Z27__spirv_GroupNonUniformFAddiif(i32, i32, float) local_unnamed_addr #2

; Function Attrs: mustprogress nofree nosync nounwind willreturn memory(none)
declare spir_func float @_Z27__spirv_ConvertBF16ToFINTELs(i16) local_unnamed_addr #1

; Function Attrs: mustprogress nofree nosync nounwind willreturn memory(none)
declare spir_func i64 @_Z12get_local_idj(i32) local_unnamed_addr #1

; Function Attrs: mustprogress nounwind willreturn
define spir_kernel void @centred(ptr addrspace(1) %0, ptr addrspace(1) %1, i32 %2, ptr addrspace(1) nofree readnone captures(none) %3, ptr addrspace(1) nofree readnone captures(none) %4, ptr addrspace(3) nofree captures(none) %5) local_unnamed_addr #0 !reqd_work_group_size !7 !intel_reqd_sub_group_size !8 {
  %7 = tail call spir_func i64 @_Z12get_local_idj(i32 0) #3
  %8 = trunc i64 %7 to i32
  %9 = and i32 %8, 63
  %10 = and i32 %8, 31
  %11 = shl i32 %8, 1
  %12 = and i32 %11, 126
  %13 = or disjoint i32 %12, 1
  %14 = icmp slt i32 %12, %2
  %15 = icmp slt i32 %13, %2
  %16 = zext nneg i32 %12 to i64
  %17 = getelementptr [2 x i8], ptr addrspace(1) %0, i64 %16
  %18 = zext nneg i32 %13 to i64
  %19 = getelementptr [2 x i8], ptr addrspace(1) %0, i64 %18
  %20 = tail call spir_func i16 @_Z27__spirv_PredicatedLoadINTELPU3AS1vbs(ptr addrspace(1) %17, i1 %14, i16 0) #4
  %21 = tail call spir_func i16 @_Z27__spirv_PredicatedLoadINTELPU3AS1vbs(ptr addrspace(1) %19, i1 %15, i16 0) #4
  %22 = tail call spir_func float @_Z27__spirv_ConvertBF16ToFINTELs(i16 %20) #3
  %23 = tail call spir_func float @_Z27__spirv_ConvertBF16ToFINTELs(i16 %21) #3
  %24 = fadd contract float %22, %23
  %25 = tail call spir_func float @_Z27__spirv_GroupNonUniformFAddiif(i32 3, i32 0, float %24) #5
  %26 = icmp eq i32 %10, 0
  br i1 %26, label %27, label %31

27:                                               ; preds = %6
  %28 = lshr exact i32 %9, 5
  %29 = zext nneg i32 %28 to i64
  %30 = getelementptr [4 x i8], ptr addrspace(3) %5, i64 %29
  store float %25, ptr addrspace(3) %30, align 4
  br label %31

31:                                               ; preds = %27, %6
  tail call spir_func void @_Z7barrierj(i32 3) #5
  %32 = icmp samesign ult i32 %9, 2
  %33 = and i64 %7, 63
  %34 = getelementptr [4 x i8], ptr addrspace(3) %5, i64 %33
  br i1 %32, label %35, label %37

35:                                               ; preds = %31
  %36 = load float, ptr addrspace(3) %34, align 4
  br label %37

37:                                               ; preds = %35, %31
  %38 = phi float [ %36, %35 ], [ undef, %31 ]
  %39 = tail call spir_func float @_Z27__spirv_GroupNonUniformFAddiifj(i32 3, i32 3, float %38, i32 2) #5
  %40 = and i32 %8, 1
  %41 = icmp eq i32 %40, 0
  %42 = zext i1 %32 to i32
  %43 = zext i1 %41 to i32
  %44 = and i32 %42, %43
  %45 = trunc i32 %44 to i1
  br i1 %45, label %46, label %47

46:                                               ; preds = %37
  store float %39, ptr addrspace(3) %34, align 4
  br label %47

47:                                               ; preds = %46, %37
  %48 = getelementptr [2 x i8], ptr addrspace(1) %1, i64 %18
  %49 = getelementptr [2 x i8], ptr addrspace(1) %1, i64 %16
  tail call spir_func void @_Z7barrierj(i32 3) #5
  %50 = load float, ptr addrspace(3) %5, align 4
  %51 = fmul float %50, 2.500000e-01
  %52 = fsub float %22, %51
  %53 = fsub float %23, %51
  %54 = tail call spir_func i16 @_Z27__spirv_ConvertFToBF16INTELf(float %52) #3
  %55 = tail call spir_func i16 @_Z27__spirv_ConvertFToBF16INTELf(float %53) #3
  tail call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vsb(ptr addrspace(1) %49, i16 %54, i1 %14) #4
  tail call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vsb(ptr addrspace(1) %48, i16 %55, i1 %15) #4
  ret void
}

attributes #0 = { mustprogress nounwind willreturn }
attributes #1 = { mustprogress nofree nosync nounwind willreturn memory(none) }
attributes #2 = { convergent mustprogress nounwind willreturn }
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
