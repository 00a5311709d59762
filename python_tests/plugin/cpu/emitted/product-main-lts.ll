; {"num_warps": 2, "threads_per_warp": 16, "shared": 0, "signature": {"a": "*bf16", "b": "*bf16", "c": "tensordesc<fp32[16, 32]>"}}
; ModuleID = 'LLVMDialectModule'
source_filename = "LLVMDialectModule"
target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-n8:16:32:64"
target triple = "spir64-unknown-unknown"

; Function Attrs: mustprogress nounwind willreturn
; Unknown intrinsic
declare spir_func void @llvm.genx.GenISA.LSC2DBlockWrite.v8i32(i64, i32, i32, i32, i32, i32, i32, i32, i32, i32, i1, i1, i32, <8 x i32>) #0

; Function Attrs: convergent mustprogress nounwind willreturn
; Unknown intrinsic
declare spir_func <8 x float> @llvm.genx.GenISA.sub.group.dpas.v8f32.v8f32.v8i16.v8i32(<8 x float>, <8 x i16>, <8 x i32>, i32, i32, i32, i32, i1) #1

; Function Attrs: mustprogress nounwind willreturn
; Unknown intrinsic
declare spir_func <8 x i32> @llvm.genx.GenISA.LSC2DBlockRead.v8i32(i64, i32, i32, i32, i32, i32, i32, i32, i32, i32, i1, i1, i32) #0

; Function Attrs: mustprogress nounwind willreturn
; Unknown intrinsic
declare spir_func <32 x i16> @llvm.genx.GenISA.LSC2DBlockRead.v32i16(i64, i32, i32, i32, i32, i32, i32, i32, i32, i32, i1, i1, i32) #0

; Function Attrs: mustprogress nounwind willreturn
declare spir_func i32 @_Z16get_sub_group_id() local_unnamed_addr #0

; Function Attrs: mustprogress nounwind willreturn
define spir_kernel void @product(ptr addrspace(1) %0, ptr addrspace(1) %1, ptr addrspace(1) %2, i64 %3, i64 %4, i64 %5, i64 %6, i1 %7, i1 %8, i32 %9, i32 %10, i64 %11, i64 %12, ptr addrspace(1) nofree readnone captures(none) %13, ptr addrspace(1) nofree readnone captures(none) %14) local_unnamed_addr #0 !reqd_work_group_size !7 !intel_reqd_sub_group_size !8 {
  %16 = tail call spir_func i32 @_Z16get_sub_group_id() #2
  %17 = ptrtoint ptr addrspace(1) %0 to i64
  %18 = and i64 %17, -64
  %19 = trunc i64 %17 to i32
  %20 = and i32 %19, 63
  %21 = lshr i32 %20, 1
  %22 = add nuw nsw i32 %20, 63
  %23 = tail call spir_func <32 x i16> @llvm.genx.GenISA.LSC2DBlockRead.v32i16(i64 %18, i32 %22, i32 11, i32 63, i32 %21, i32 0, i32 16, i32 16, i32 16, i32 2, i1 false, i1 false, i32 0) #2
  %24 = shufflevector <32 x i16> %23, <32 x i16> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  %25 = shufflevector <32 x i16> %23, <32 x i16> poison, <8 x i32> <i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>
  %26 = shufflevector <32 x i16> %23, <32 x i16> poison, <8 x i32> <i32 16, i32 17, i32 18, i32 19, i32 20, i32 21, i32 22, i32 23>
  %27 = shufflevector <32 x i16> %23, <32 x i16> poison, <8 x i32> <i32 24, i32 25, i32 26, i32 27, i32 28, i32 29, i32 30, i32 31>
  %28 = tail call spir_func i32 @_Z16get_sub_group_id() #2
  %29 = shl i32 %28, 4
  %30 = and i32 %29, 16
  %31 = ptrtoint ptr addrspace(1) %1 to i64
  %32 = and i64 %31, -64
  %33 = trunc i64 %31 to i32
  %34 = and i32 %33, 63
  %35 = lshr i32 %34, 2
  %36 = add nuw nsw i32 %34, 63
  %37 = tail call spir_func <8 x i32> @llvm.genx.GenISA.LSC2DBlockRead.v8i32(i64 %32, i32 %36, i32 31, i32 63, i32 %35, i32 %30, i32 32, i32 8, i32 16, i32 1, i1 true, i1 false, i32 0) #2
  %38 = add nuw nsw i32 %35, 8
  %39 = tail call spir_func <8 x i32> @llvm.genx.GenISA.LSC2DBlockRead.v8i32(i64 %32, i32 %36, i32 31, i32 63, i32 %38, i32 %30, i32 32, i32 8, i32 16, i32 1, i1 true, i1 false, i32 0) #2
  %40 = tail call spir_func <8 x float> @llvm.genx.GenISA.sub.group.dpas.v8f32.v8f32.v8i16.v8i32(<8 x float> zeroinitializer, <8 x i16> %24, <8 x i32> %37, i32 11, i32 11, i32 8, i32 8, i1 false) #3
  %41 = tail call spir_func <8 x float> @llvm.genx.GenISA.sub.group.dpas.v8f32.v8f32.v8i16.v8i32(<8 x float> zeroinitializer, <8 x i16> %25, <8 x i32> %37, i32 11, i32 11, i32 8, i32 8, i1 false) #3
  %42 = tail call spir_func <8 x float> @llvm.genx.GenISA.sub.group.dpas.v8f32.v8f32.v8i16.v8i32(<8 x float> %40, <8 x i16> %26, <8 x i32> %39, i32 11, i32 11, i32 8, i32 8, i1 false) #3
  %43 = tail call spir_func <8 x float> @llvm.genx.GenISA.sub.group.dpas.v8f32.v8f32.v8i16.v8i32(<8 x float> %41, <8 x i16> %27, <8 x i32> %39, i32 11, i32 11, i32 8, i32 8, i1 false) #3
  %44 = tail call spir_func i32 @_Z16get_sub_group_id() #2
  %45 = shl i32 %10, 2
  %.tr = trunc i64 %11 to i32
  %46 = shl i32 %.tr, 2
  %47 = shl i32 %44, 4
  %48 = and i32 %47, 16
  %49 = bitcast <8 x float> %42 to <8 x i32>
  %50 = ptrtoint ptr addrspace(1) %2 to i64
  %51 = and i64 %50, -64
  %52 = trunc i64 %50 to i32
  %53 = and i32 %52, 63
  %54 = lshr i32 %53, 2
  %55 = or disjoint i32 %48, %54
  %56 = add nsw i32 %53, -1
  %57 = add i32 %56, %45
  %58 = add i32 %9, -1
  %59 = add i32 %46, -1
  tail call spir_func void @llvm.genx.GenISA.LSC2DBlockWrite.v8i32(i64 %51, i32 %57, i32 %58, i32 %59, i32 %55, i32 0, i32 32, i32 16, i32 8, i32 1, i1 false, i1 false, i32 0, <8 x i32> %49) #2
  %60 = bitcast <8 x float> %43 to <8 x i32>
  tail call spir_func void @llvm.genx.GenISA.LSC2DBlockWrite.v8i32(i64 %51, i32 %57, i32 %58, i32 %59, i32 %55, i32 8, i32 32, i32 16, i32 8, i32 1, i1 false, i1 false, i32 0, <8 x i32> %60) #2
  ret void
}

attributes #0 = { mustprogress nounwind willreturn }
attributes #1 = { convergent mustprogress nounwind willreturn }
attributes #2 = { nounwind willreturn }
attributes #3 = { convergent nounwind willreturn }

!llvm.module.flags = !{!0, !1, !2, !3}
!opencl.spir.version = !{!4}
!spirv.Source = !{!5}

!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = !{i32 1, !"wchar_size", i32 4}
!2 = !{i32 1, !"sycl-device", i32 1}
!3 = !{i32 7, !"frame-pointer", i32 2}
!4 = !{i32 1, i32 2}
!5 = !{i32 3, i32 100000}
!7 = !{i32 32, i32 1, i32 1}
!8 = !{i32 16}
