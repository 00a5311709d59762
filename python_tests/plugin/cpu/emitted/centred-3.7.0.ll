; {"num_warps": 2, "threads_per_warp": 32, "shared": 8, "signature": {"x": "*bf16", "out": "*bf16", "n": "i32"}}
; ModuleID = 'LLVMDialectModule'
source_filename = "LLVMDialectModule"
target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-n8:16:32:64"
target triple = "spir64-unknown-unknown"

; Function Attrs: mustprogress nounwind willreturn
; Unknown intrinsic
declare spir_func void @llvm.genx.GenISA.PredicatedStore.p1i16.i16(ptr addrspace(1), i16, i64, i1) #0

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

declare spir_func float @_Z9divide_crff(float, float) local_unnamed_addr

define spir_kernel void @centred(ptr addrspace(1) readonly captures(none) %0, ptr addrspace(1) %1, i32 %2, ptr addrspace(1) readnone captures(none) %3, ptr addrspace(1) readnone captures(none) %4, ptr addrspace(3) captures(none) %5) local_unnamed_addr !reqd_work_group_size !7 !intel_reqd_sub_group_size !8 {
  %7 = tail call spir_func i64 @_Z12get_local_idj(i32 0) #3
  %8 = trunc i64 %7 to i32
  %9 = and i32 %8, 63
  %10 = and i32 %8, 31
  %11 = lshr i32 %9, 5
  %12 = shl i32 %8, 1
  %13 = and i32 %12, 126
  %14 = or disjoint i32 %13, 1
  %15 = icmp slt i32 %13, %2
  %16 = icmp slt i32 %14, %2
  %17 = zext nneg i32 %14 to i64
  %18 = getelementptr bfloat, ptr addrspace(1) %0, i64 %17
  br i1 %15, label %19, label %23

19:                                               ; preds = %6
  %20 = zext nneg i32 %13 to i64
  %21 = getelementptr bfloat, ptr addrspace(1) %0, i64 %20
  %22 = load i16, ptr addrspace(1) %21, align 2
  br label %23

23:                                               ; preds = %19, %6
  %24 = phi i16 [ %22, %19 ], [ 0, %6 ]
  br i1 %16, label %25, label %27

25:                                               ; preds = %23
  %26 = load i16, ptr addrspace(1) %18, align 2
  br label %27

27:                                               ; preds = %25, %23
  %28 = phi i16 [ %26, %25 ], [ 0, %23 ]
  %29 = tail call spir_func float @_Z27__spirv_ConvertBF16ToFINTELs(i16 %24) #3
  %30 = tail call spir_func float @_Z27__spirv_ConvertBF16ToFINTELs(i16 %28) #3
  %31 = fadd contract float %29, %30
  %32 = tail call spir_func float @_Z27__spirv_GroupNonUniformFAddiif(i32 3, i32 0, float %31) #4
  %33 = icmp eq i32 %10, 0
  br i1 %33, label %34, label %37

34:                                               ; preds = %27
  %35 = zext nneg i32 %11 to i64
  %36 = getelementptr float, ptr addrspace(3) %5, i64 %35
  store float %32, ptr addrspace(3) %36, align 4
  br label %37

37:                                               ; preds = %34, %27
  tail call spir_func void @_Z7barrierj(i32 3) #4
  %38 = icmp samesign ult i32 %9, 2
  %39 = and i64 %7, 63
  %40 = getelementptr float, ptr addrspace(3) %5, i64 %39
  br i1 %38, label %41, label %43

41:                                               ; preds = %37
  %42 = load float, ptr addrspace(3) %40, align 4
  br label %43

43:                                               ; preds = %41, %37
  %44 = phi float [ %42, %41 ], [ undef, %37 ]
  %45 = tail call spir_func float @_Z27__spirv_GroupNonUniformFAddiifj(i32 3, i32 3, float %44, i32 2) #4
  %46 = and i32 %8, 1
  %47 = icmp eq i32 %46, 0
  %48 = and i1 %38, %47
  br i1 %48, label %49, label %50

49:                                               ; preds = %43
  store float %45, ptr addrspace(3) %40, align 4
  br label %50

50:                                               ; preds = %49, %43
  %51 = getelementptr bfloat, ptr addrspace(1) %1, i64 %17
  %52 = zext nneg i32 %13 to i64
  %53 = getelementptr bfloat, ptr addrspace(1) %1, i64 %52
  tail call spir_func void @_Z7barrierj(i32 3) #4
  %54 = load float, ptr addrspace(3) %5, align 4
  %55 = tail call spir_func float @_Z9divide_crff(float %54, float 4.000000e+00)
  %56 = fsub float %29, %55
  %57 = fsub float %30, %55
  %58 = tail call spir_func i16 @_Z27__spirv_ConvertFToBF16INTELf(float %56) #3
  %59 = tail call spir_func i16 @_Z27__spirv_ConvertFToBF16INTELf(float %57) #3
  tail call spir_func void @llvm.genx.GenISA.PredicatedStore.p1i16.i16(ptr addrspace(1) %53, i16 %58, i64 2, i1 %15) #5
  tail call spir_func void @llvm.genx.GenISA.PredicatedStore.p1i16.i16(ptr addrspace(1) %51, i16 %59, i64 2, i1 %16) #5
  ret void
}

attributes #0 = { mustprogress nounwind willreturn }
attributes #1 = { mustprogress nofree nosync nounwind willreturn memory(none) }
attributes #2 = { convergent mustprogress nounwind willreturn }
attributes #3 = { nounwind willreturn memory(none) }
attributes #4 = { convergent nounwind willreturn }
attributes #5 = { nounwind willreturn }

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
