; {"num_warps": 2, "threads_per_warp": 32, "shared": 8, "signature": {"x": "*bf16", "out": "*bf16", "n": "i32"}}
; ModuleID = 'LLVMDialectModule'
source_filename = "LLVMDialectModule"
target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-n8:16:32:64"
target triple = "spir64-unknown-unknown"

@global_smem = internal unnamed_addr addrspace(3) global [8 x i8] undef, align 16

; Function Attrs: mustprogress nounwind willreturn
declare spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vDF16bb(ptr addrspace(1), bfloat, i1) local_unnamed_addr #0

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
define spir_kernel void @centred(ptr addrspace(1) %0, ptr addrspace(1) %1, i32 %2, ptr addrspace(1) nofree readnone captures(none) %3, ptr addrspace(1) nofree readnone captures(none) %4) local_unnamed_addr #0 !reqd_work_group_size !7 !intel_reqd_sub_group_size !8 {
  %6 = tail call spir_func i64 @_Z12get_local_idj(i32 0) #3
  %7 = trunc i64 %6 to i32
  %8 = and i32 %7, 63
  %9 = and i32 %7, 31
  %10 = shl i32 %7, 1
  %11 = and i32 %10, 126
  %12 = or disjoint i32 %11, 1
  %13 = icmp slt i32 %11, %2
  %14 = icmp slt i32 %12, %2
  %15 = zext nneg i32 %11 to i64
  %16 = getelementptr [2 x i8], ptr addrspace(1) %0, i64 %15
  %17 = zext nneg i32 %12 to i64
  %18 = getelementptr [2 x i8], ptr addrspace(1) %0, i64 %17
  %19 = tail call spir_func i16 @_Z27__spirv_PredicatedLoadINTELPU3AS1vbs(ptr addrspace(1) %16, i1 %13, i16 0) #4, !spirv.DecorationCacheControlINTEL !9
  %20 = tail call spir_func i16 @_Z27__spirv_PredicatedLoadINTELPU3AS1vbs(ptr addrspace(1) %18, i1 %14, i16 0) #4, !spirv.DecorationCacheControlINTEL !9
  %21 = getelementptr [2 x i8], ptr addrspace(1) %1, i64 %15
  %22 = getelementptr [2 x i8], ptr addrspace(1) %1, i64 %17
  %23 = tail call spir_func float @_Z27__spirv_ConvertBF16ToFINTELs(i16 %19) #3
  %24 = tail call spir_func float @_Z27__spirv_ConvertBF16ToFINTELs(i16 %20) #3
  %25 = fadd contract float %23, %24
  %26 = tail call spir_func float @_Z27__spirv_GroupNonUniformFAddiif(i32 3, i32 0, float %25) #5
  %27 = icmp eq i32 %9, 0
  br i1 %27, label %28, label %32

28:                                               ; preds = %5
  %29 = lshr exact i32 %8, 5
  %30 = zext nneg i32 %29 to i64
  %31 = getelementptr [4 x i8], ptr addrspace(3) @global_smem, i64 %30
  store float %26, ptr addrspace(3) %31, align 4
  br label %32

32:                                               ; preds = %28, %5
  tail call spir_func void @_Z7barrierj(i32 3) #5
  %33 = icmp samesign ult i32 %8, 2
  %34 = and i64 %6, 63
  %35 = getelementptr [4 x i8], ptr addrspace(3) @global_smem, i64 %34
  br i1 %33, label %36, label %38

36:                                               ; preds = %32
  %37 = load float, ptr addrspace(3) %35, align 4
  br label %38

38:                                               ; preds = %36, %32
  %39 = phi float [ %37, %36 ], [ undef, %32 ]
  %40 = tail call spir_func float @_Z27__spirv_GroupNonUniformFAddiifj(i32 3, i32 3, float %39, i32 2) #5
  %41 = and i32 %7, 1
  %42 = icmp eq i32 %41, 0
  %43 = zext i1 %33 to i32
  %44 = zext i1 %42 to i32
  %45 = and i32 %43, %44
  %46 = trunc i32 %45 to i1
  br i1 %46, label %47, label %48

47:                                               ; preds = %38
  store float %40, ptr addrspace(3) %35, align 4
  br label %48

48:                                               ; preds = %47, %38
  tail call spir_func void @_Z7barrierj(i32 3) #5
  %49 = load float, ptr addrspace(3) @global_smem, align 16
  %50 = fmul float %49, 2.500000e-01
  %51 = fsub float %23, %50
  %52 = fsub float %24, %50
  %53 = tail call spir_func i16 @_Z27__spirv_ConvertFToBF16INTELf(float %51) #3
  %54 = bitcast i16 %53 to bfloat
  %55 = tail call spir_func i16 @_Z27__spirv_ConvertFToBF16INTELf(float %52) #3
  %56 = bitcast i16 %55 to bfloat
  br i1 %14, label %57, label %60

57:                                               ; preds = %48
  %58 = insertelement <2 x bfloat> poison, bfloat %54, i64 0
  %59 = insertelement <2 x bfloat> %58, bfloat %56, i64 1
  store <2 x bfloat> %59, ptr addrspace(1) %21, align 4
  br label %61

60:                                               ; preds = %48
  tail call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vDF16bb(ptr addrspace(1) %21, bfloat %54, i1 %13) #4
  tail call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vDF16bb(ptr addrspace(1) %22, bfloat %56, i1 false) #4
  br label %61

61:                                               ; preds = %57, %60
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
!9 = !{!10, !11}
!10 = !{i32 6442, i32 0, i32 0, i32 0}
!11 = !{i32 6442, i32 1, i32 1, i32 0}
