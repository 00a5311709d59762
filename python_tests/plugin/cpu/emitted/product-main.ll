; {"num_warps": 2, "threads_per_warp": 16, "shared": 0, "signature": {"a": "*bf16", "b": "*bf16", "c": "tensordesc<fp32[16, 32]>"}}
; ModuleID = 'LLVMDialectModule'
source_filename = "LLVMDialectModule"
target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-n8:16:32:64"
target triple = "spir64-unknown-unknown"

; Function Attrs: mustprogress nounwind willreturn
declare spir_func void @_Z33__spirv_Subgroup2DBlockStoreINTELiiiiPvPU3AS1viiiDv2_i(i32, i32, i32, i32, ptr nonnull readonly, ptr addrspace(1) nonnull writeonly, i32, i32, i32, <2 x i32>) local_unnamed_addr #0

; Function Attrs: convergent mustprogress nofree nounwind willreturn memory(none)
declare spir_func <8 x float> @_Z45__spirv_SubgroupMatrixMultiplyAccumulateINTELiDv8_sDv8_iDv8_fi(i32, <8 x i16>, <8 x i32>, <8 x float>, i32) local_unnamed_addr #1

; Function Attrs: mustprogress nounwind willreturn
declare spir_func void @_Z41__spirv_Subgroup2DBlockLoadTransposeINTELiiiiPU3AS1viiiDv2_iPv(i32, i32, i32, i32, ptr addrspace(1) nonnull readonly, i32, i32, i32, <2 x i32>, ptr nonnull writeonly) local_unnamed_addr #0

; Function Attrs: mustprogress nounwind willreturn
declare spir_func void @_Z32__spirv_Subgroup2DBlockLoadINTELiiiiPU3AS1viiiDv2_iPv(i32, i32, i32, i32, ptr addrspace(1) nonnull readonly, i32, i32, i32, <2 x i32>, ptr nonnull writeonly) local_unnamed_addr #0

; Function Attrs: mustprogress nounwind willreturn
declare spir_func i32 @_Z16get_sub_group_id() local_unnamed_addr #0

; Function Attrs: mustprogress nounwind willreturn
define spir_kernel void @product(ptr addrspace(1) %0, ptr addrspace(1) %1, ptr addrspace(1) %2, i64 %3, i64 %4, i64 %5, i64 %6, i1 %7, i1 %8, i32 %9, i32 %10, i64 %11, i64 %12, ptr addrspace(1) nofree readnone captures(none) %13, ptr addrspace(1) nofree readnone captures(none) %14) local_unnamed_addr #0 !reqd_work_group_size !7 !intel_reqd_sub_group_size !8 {
  %16 = tail call spir_func i32 @_Z16get_sub_group_id() #2
  %17 = alloca [32 x i16], align 2
  %18 = ptrtoint ptr addrspace(1) %0 to i64
  %19 = and i64 %18, -64
  %20 = inttoptr i64 %19 to ptr addrspace(1)
  %21 = trunc i64 %18 to i32
  %22 = and i32 %21, 63
  %23 = or disjoint i32 %22, 64
  %24 = lshr i32 %22, 1
  %25 = insertelement <2 x i32> <i32 poison, i32 0>, i32 %24, i64 0
  call spir_func void @_Z32__spirv_Subgroup2DBlockLoadINTELiiiiPU3AS1viiiDv2_iPv(i32 2, i32 16, i32 16, i32 2, ptr addrspace(1) nonnull readonly %20, i32 %23, i32 12, i32 64, <2 x i32> %25, ptr nonnull writeonly %17) #2
  %26 = load <32 x i16>, ptr %17, align 64
  %27 = shufflevector <32 x i16> %26, <32 x i16> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  %28 = shufflevector <32 x i16> %26, <32 x i16> poison, <8 x i32> <i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>
  %29 = shufflevector <32 x i16> %26, <32 x i16> poison, <8 x i32> <i32 16, i32 17, i32 18, i32 19, i32 20, i32 21, i32 22, i32 23>
  %30 = shufflevector <32 x i16> %26, <32 x i16> poison, <8 x i32> <i32 24, i32 25, i32 26, i32 27, i32 28, i32 29, i32 30, i32 31>
  %31 = call spir_func i32 @_Z16get_sub_group_id() #2
  %32 = shl i32 %31, 4
  %33 = and i32 %32, 16
  %34 = alloca [8 x i32], align 4
  %35 = ptrtoint ptr addrspace(1) %1 to i64
  %36 = and i64 %35, -64
  %37 = inttoptr i64 %36 to ptr addrspace(1)
  %38 = trunc i64 %35 to i32
  %39 = and i32 %38, 63
  %40 = or disjoint i32 %39, 64
  %41 = lshr i32 %39, 2
  %42 = insertelement <2 x i32> poison, i32 %41, i64 0
  %43 = insertelement <2 x i32> %42, i32 %33, i64 1
  call spir_func void @_Z41__spirv_Subgroup2DBlockLoadTransposeINTELiiiiPU3AS1viiiDv2_iPv(i32 4, i32 8, i32 16, i32 1, ptr addrspace(1) nonnull readonly %37, i32 %40, i32 32, i32 64, <2 x i32> %43, ptr nonnull writeonly %34) #2
  %44 = load <8 x i32>, ptr %34, align 32
  %45 = alloca [8 x i32], align 4
  %46 = add nuw nsw i32 %41, 8
  %47 = insertelement <2 x i32> poison, i32 %46, i64 0
  %48 = insertelement <2 x i32> %47, i32 %33, i64 1
  call spir_func void @_Z41__spirv_Subgroup2DBlockLoadTransposeINTELiiiiPU3AS1viiiDv2_iPv(i32 4, i32 8, i32 16, i32 1, ptr addrspace(1) nonnull readonly %37, i32 %40, i32 32, i32 64, <2 x i32> %48, ptr nonnull writeonly %45) #2
  %49 = load <8 x i32>, ptr %45, align 32
  %50 = call spir_func <8 x float> @_Z45__spirv_SubgroupMatrixMultiplyAccumulateINTELiDv8_sDv8_iDv8_fi(i32 16, <8 x i16> %27, <8 x i32> %44, <8 x float> zeroinitializer, i32 12288) #3
  %51 = call spir_func <8 x float> @_Z45__spirv_SubgroupMatrixMultiplyAccumulateINTELiDv8_sDv8_iDv8_fi(i32 16, <8 x i16> %28, <8 x i32> %44, <8 x float> zeroinitializer, i32 12288) #3
  %52 = call spir_func <8 x float> @_Z45__spirv_SubgroupMatrixMultiplyAccumulateINTELiDv8_sDv8_iDv8_fi(i32 16, <8 x i16> %29, <8 x i32> %49, <8 x float> %50, i32 12288) #3
  %53 = call spir_func <8 x float> @_Z45__spirv_SubgroupMatrixMultiplyAccumulateINTELiDv8_sDv8_iDv8_fi(i32 16, <8 x i16> %30, <8 x i32> %49, <8 x float> %51, i32 12288) #3
  %54 = call spir_func i32 @_Z16get_sub_group_id() #2
  %55 = shl i32 %10, 2
  %.tr = trunc i64 %11 to i32
  %56 = shl i32 %.tr, 2
  %57 = shl i32 %54, 4
  %58 = and i32 %57, 16
  %59 = alloca [8 x i32], align 4
  store <8 x float> %52, ptr %59, align 32
  %60 = ptrtoint ptr addrspace(1) %2 to i64
  %61 = and i64 %60, -64
  %62 = inttoptr i64 %61 to ptr addrspace(1)
  %63 = trunc i64 %60 to i32
  %64 = and i32 %63, 63
  %65 = add i32 %55, %64
  %66 = lshr i32 %64, 2
  %67 = or disjoint i32 %58, %66
  %68 = insertelement <2 x i32> <i32 poison, i32 undef>, i32 %67, i64 0
  %69 = insertelement <2 x i32> %68, i32 0, i64 1
  call spir_func void @_Z33__spirv_Subgroup2DBlockStoreINTELiiiiPvPU3AS1viiiDv2_i(i32 4, i32 16, i32 8, i32 1, ptr nonnull readonly %59, ptr addrspace(1) nonnull writeonly %62, i32 %65, i32 %9, i32 %56, <2 x i32> %69) #2
  %70 = alloca [8 x i32], align 4
  store <8 x float> %53, ptr %70, align 32
  %71 = insertelement <2 x i32> %68, i32 8, i64 1
  call spir_func void @_Z33__spirv_Subgroup2DBlockStoreINTELiiiiPvPU3AS1viiiDv2_i(i32 4, i32 16, i32 8, i32 1, ptr nonnull readonly %70, ptr addrspace(1) nonnull writeonly %62, i32 %65, i32 %9, i32 %56, <2 x i32> %71) #2
  ret void
}

attributes #0 = { mustprogress nounwind willreturn }
attributes #1 = { convergent mustprogress nofree nounwind willreturn memory(none) }
attributes #2 = { nounwind willreturn }
attributes #3 = { convergent nounwind willreturn memory(none) }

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
