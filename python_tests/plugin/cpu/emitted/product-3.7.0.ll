; {"num_warps": 2, "threads_per_warp": 16, "shared": 0, "signature": {"a": "*bf16", "b": "*bf16", "c": "tensordesc<fp32[16, 32]>"}}
; ModuleID = 'LLVMDialectModule'
source_filename = "LLVMDialectModule"
target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-n8:16:32:64"
target triple = "spir64-unknown-unknown"

; Function Attrs: mustprogress nounwind willreturn
; Unknown intrinsic
declare spir_func void @llvm.genx.GenISA.PredicatedStore.p1i32.i32(ptr addrspace(1), i32, i64, i1) #0

; Function Attrs: convergent mustprogress nofree nounwind willreturn memory(none)
declare spir_func <8 x float> @_Z45__spirv_SubgroupMatrixMultiplyAccumulateINTELiDv8_sDv8_iDv8_fi(i32, <8 x i16>, <8 x i32>, <8 x float>, i32) local_unnamed_addr #1

; Function Attrs: mustprogress nounwind willreturn
declare spir_func void @_Z41__spirv_Subgroup2DBlockLoadTransposeINTELiiiiPU3AS1viiiDv2_iPv(i32, i32, i32, i32, ptr addrspace(1) nonnull readonly, i32, i32, i32, <2 x i32>, ptr nonnull writeonly) local_unnamed_addr #0

; Function Attrs: mustprogress nounwind willreturn
declare spir_func void @_Z32__spirv_Subgroup2DBlockLoadINTELiiiiPU3AS1viiiDv2_iPv(i32, i32, i32, i32, ptr addrspace(1) nonnull readonly, i32, i32, i32, <2 x i32>, ptr nonnull writeonly) local_unnamed_addr #0

; Function Attrs: mustprogress nofree nosync nounwind willreturn memory(none)
declare spir_func i64 @_Z12get_local_idj(i32) local_unnamed_addr #2

; Function Attrs: mustprogress nounwind willreturn
declare spir_func i32 @_Z16get_sub_group_id() local_unnamed_addr #0

; Function Attrs: mustprogress nounwind willreturn
define spir_kernel void @product(ptr addrspace(1) %0, ptr addrspace(1) %1, ptr addrspace(1) %2, i64 %3, i64 %4, i64 %5, i64 %6, i1 %7, i32 %8, i32 %9, i64 %10, i64 %11, ptr addrspace(1) readnone captures(none) %12, ptr addrspace(1) readnone captures(none) %13) local_unnamed_addr #0 !reqd_work_group_size !7 !intel_reqd_sub_group_size !8 {
  %15 = tail call spir_func i32 @_Z16get_sub_group_id() #3
  %16 = alloca [32 x i16], align 2
  %17 = ptrtoint ptr addrspace(1) %0 to i64
  %18 = and i64 %17, -64
  %19 = inttoptr i64 %18 to ptr addrspace(1)
  %20 = trunc i64 %17 to i32
  %21 = and i32 %20, 63
  %22 = or disjoint i32 %21, 64
  %23 = lshr i32 %21, 1
  %24 = insertelement <2 x i32> <i32 poison, i32 0>, i32 %23, i64 0
  call spir_func void @_Z32__spirv_Subgroup2DBlockLoadINTELiiiiPU3AS1viiiDv2_iPv(i32 2, i32 16, i32 16, i32 2, ptr addrspace(1) nonnull readonly %19, i32 %22, i32 12, i32 64, <2 x i32> %24, ptr nonnull writeonly %16) #3
  %25 = load <32 x i16>, ptr %16, align 64
  %26 = shufflevector <32 x i16> %25, <32 x i16> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  %27 = shufflevector <32 x i16> %25, <32 x i16> poison, <8 x i32> <i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>
  %28 = shufflevector <32 x i16> %25, <32 x i16> poison, <8 x i32> <i32 16, i32 17, i32 18, i32 19, i32 20, i32 21, i32 22, i32 23>
  %29 = shufflevector <32 x i16> %25, <32 x i16> poison, <8 x i32> <i32 24, i32 25, i32 26, i32 27, i32 28, i32 29, i32 30, i32 31>
  %30 = call spir_func i32 @_Z16get_sub_group_id() #3
  %31 = shl i32 %30, 4
  %32 = and i32 %31, 16
  %33 = alloca [8 x i32], align 4
  %34 = ptrtoint ptr addrspace(1) %1 to i64
  %35 = and i64 %34, -64
  %36 = inttoptr i64 %35 to ptr addrspace(1)
  %37 = trunc i64 %34 to i32
  %38 = and i32 %37, 63
  %39 = or disjoint i32 %38, 64
  %40 = lshr i32 %38, 2
  %41 = insertelement <2 x i32> poison, i32 %40, i64 0
  %42 = insertelement <2 x i32> %41, i32 %32, i64 1
  call spir_func void @_Z41__spirv_Subgroup2DBlockLoadTransposeINTELiiiiPU3AS1viiiDv2_iPv(i32 4, i32 8, i32 16, i32 1, ptr addrspace(1) nonnull readonly %36, i32 %39, i32 32, i32 64, <2 x i32> %42, ptr nonnull writeonly %33) #3
  %43 = load <8 x i32>, ptr %33, align 32
  %44 = alloca [8 x i32], align 4
  %45 = add nuw nsw i32 %40, 8
  %46 = insertelement <2 x i32> poison, i32 %45, i64 0
  %47 = insertelement <2 x i32> %46, i32 %32, i64 1
  call spir_func void @_Z41__spirv_Subgroup2DBlockLoadTransposeINTELiiiiPU3AS1viiiDv2_iPv(i32 4, i32 8, i32 16, i32 1, ptr addrspace(1) nonnull readonly %36, i32 %39, i32 32, i32 64, <2 x i32> %47, ptr nonnull writeonly %44) #3
  %48 = load <8 x i32>, ptr %44, align 32
  %49 = call spir_func <8 x float> @_Z45__spirv_SubgroupMatrixMultiplyAccumulateINTELiDv8_sDv8_iDv8_fi(i32 16, <8 x i16> %26, <8 x i32> %43, <8 x float> zeroinitializer, i32 12288) #4
  %50 = call spir_func <8 x float> @_Z45__spirv_SubgroupMatrixMultiplyAccumulateINTELiDv8_sDv8_iDv8_fi(i32 16, <8 x i16> %27, <8 x i32> %43, <8 x float> zeroinitializer, i32 12288) #4
  %51 = call spir_func <8 x float> @_Z45__spirv_SubgroupMatrixMultiplyAccumulateINTELiDv8_sDv8_iDv8_fi(i32 16, <8 x i16> %28, <8 x i32> %48, <8 x float> %49, i32 12288) #4
  %52 = call spir_func <8 x float> @_Z45__spirv_SubgroupMatrixMultiplyAccumulateINTELiDv8_sDv8_iDv8_fi(i32 16, <8 x i16> %29, <8 x i32> %48, <8 x float> %50, i32 12288) #4
  %53 = call spir_func i64 @_Z12get_local_idj(i32 0) #5
  %54 = and i64 %53, 31
  %55 = mul i64 %54, %6
  %56 = getelementptr float, ptr addrspace(1) %2, i64 %55
  %57 = getelementptr float, ptr addrspace(1) %2, i64 %5
  %58 = getelementptr float, ptr addrspace(1) %57, i64 %55
  %.idx = shl i64 %5, 3
  %59 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx
  %60 = getelementptr float, ptr addrspace(1) %59, i64 %55
  %.idx1 = mul i64 %5, 12
  %61 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx1
  %62 = getelementptr float, ptr addrspace(1) %61, i64 %55
  %.idx2 = shl i64 %5, 4
  %63 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx2
  %64 = getelementptr float, ptr addrspace(1) %63, i64 %55
  %.idx3 = mul i64 %5, 20
  %65 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx3
  %66 = getelementptr float, ptr addrspace(1) %65, i64 %55
  %.idx4 = mul i64 %5, 24
  %67 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx4
  %68 = getelementptr float, ptr addrspace(1) %67, i64 %55
  %.idx5 = mul i64 %5, 28
  %69 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx5
  %70 = getelementptr float, ptr addrspace(1) %69, i64 %55
  %.idx6 = shl i64 %5, 5
  %71 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx6
  %72 = getelementptr float, ptr addrspace(1) %71, i64 %55
  %.idx7 = mul i64 %5, 36
  %73 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx7
  %74 = getelementptr float, ptr addrspace(1) %73, i64 %55
  %.idx8 = mul i64 %5, 40
  %75 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx8
  %76 = getelementptr float, ptr addrspace(1) %75, i64 %55
  %.idx9 = mul i64 %5, 44
  %77 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx9
  %78 = getelementptr float, ptr addrspace(1) %77, i64 %55
  %.idx10 = mul i64 %5, 48
  %79 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx10
  %80 = getelementptr float, ptr addrspace(1) %79, i64 %55
  %.idx11 = mul i64 %5, 52
  %81 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx11
  %82 = getelementptr float, ptr addrspace(1) %81, i64 %55
  %.idx12 = mul i64 %5, 56
  %83 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx12
  %84 = getelementptr float, ptr addrspace(1) %83, i64 %55
  %.idx13 = mul i64 %5, 60
  %85 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx13
  %86 = getelementptr float, ptr addrspace(1) %85, i64 %55
  %87 = icmp sgt i64 %3, 0
  %88 = icmp sgt i64 %3, 1
  %89 = icmp sgt i64 %3, 2
  %90 = icmp sgt i64 %3, 3
  %91 = icmp sgt i64 %3, 4
  %92 = icmp sgt i64 %3, 5
  %93 = icmp sgt i64 %3, 6
  %94 = icmp sgt i64 %3, 7
  %95 = icmp sgt i64 %3, 8
  %96 = icmp sgt i64 %3, 9
  %97 = icmp sgt i64 %3, 10
  %98 = icmp sgt i64 %3, 11
  %99 = icmp sgt i64 %3, 12
  %100 = icmp sgt i64 %3, 13
  %101 = icmp sgt i64 %3, 14
  %102 = icmp sgt i64 %3, 15
  %103 = icmp slt i64 %54, %4
  %104 = and i1 %87, %103
  %105 = and i1 %88, %103
  %106 = and i1 %89, %103
  %107 = and i1 %90, %103
  %108 = and i1 %91, %103
  %109 = and i1 %92, %103
  %110 = and i1 %93, %103
  %111 = and i1 %94, %103
  %112 = and i1 %95, %103
  %113 = and i1 %96, %103
  %114 = and i1 %97, %103
  %115 = and i1 %98, %103
  %116 = and i1 %99, %103
  %117 = and i1 %100, %103
  %118 = and i1 %101, %103
  %119 = and i1 %102, %103
  %.bc = bitcast <8 x float> %51 to <8 x i32>
  %.extract = extractelement <8 x i32> %.bc, i64 0
  call spir_func void @llvm.genx.GenISA.PredicatedStore.p1i32.i32(ptr addrspace(1) %56, i32 %.extract, i64 4, i1 %104) #3
  %.extract15 = extractelement <8 x i32> %.bc, i64 1
  call spir_func void @llvm.genx.GenISA.PredicatedStore.p1i32.i32(ptr addrspace(1) %58, i32 %.extract15, i64 4, i1 %105) #3
  %.extract17 = extractelement <8 x i32> %.bc, i64 2
  call spir_func void @llvm.genx.GenISA.PredicatedStore.p1i32.i32(ptr addrspace(1) %60, i32 %.extract17, i64 4, i1 %106) #3
  %.extract19 = extractelement <8 x i32> %.bc, i64 3
  call spir_func void @llvm.genx.GenISA.PredicatedStore.p1i32.i32(ptr addrspace(1) %62, i32 %.extract19, i64 4, i1 %107) #3
  %.extract21 = extractelement <8 x i32> %.bc, i64 4
  call spir_func void @llvm.genx.GenISA.PredicatedStore.p1i32.i32(ptr addrspace(1) %64, i32 %.extract21, i64 4, i1 %108) #3
  %.extract23 = extractelement <8 x i32> %.bc, i64 5
  call spir_func void @llvm.genx.GenISA.PredicatedStore.p1i32.i32(ptr addrspace(1) %66, i32 %.extract23, i64 4, i1 %109) #3
  %.extract25 = extractelement <8 x i32> %.bc, i64 6
  call spir_func void @llvm.genx.GenISA.PredicatedStore.p1i32.i32(ptr addrspace(1) %68, i32 %.extract25, i64 4, i1 %110) #3
  %.extract27 = extractelement <8 x i32> %.bc, i64 7
  call spir_func void @llvm.genx.GenISA.PredicatedStore.p1i32.i32(ptr addrspace(1) %70, i32 %.extract27, i64 4, i1 %111) #3
  %.bc28 = bitcast <8 x float> %52 to <8 x i32>
  %.extract29 = extractelement <8 x i32> %.bc28, i64 0
  call spir_func void @llvm.genx.GenISA.PredicatedStore.p1i32.i32(ptr addrspace(1) %72, i32 %.extract29, i64 4, i1 %112) #3
  %.extract31 = extractelement <8 x i32> %.bc28, i64 1
  call spir_func void @llvm.genx.GenISA.PredicatedStore.p1i32.i32(ptr addrspace(1) %74, i32 %.extract31, i64 4, i1 %113) #3
  %.extract33 = extractelement <8 x i32> %.bc28, i64 2
  call spir_func void @llvm.genx.GenISA.PredicatedStore.p1i32.i32(ptr addrspace(1) %76, i32 %.extract33, i64 4, i1 %114) #3
  %.extract35 = extractelement <8 x i32> %.bc28, i64 3
  call spir_func void @llvm.genx.GenISA.PredicatedStore.p1i32.i32(ptr addrspace(1) %78, i32 %.extract35, i64 4, i1 %115) #3
  %.extract37 = extractelement <8 x i32> %.bc28, i64 4
  call spir_func void @llvm.genx.GenISA.PredicatedStore.p1i32.i32(ptr addrspace(1) %80, i32 %.extract37, i64 4, i1 %116) #3
  %.extract39 = extractelement <8 x i32> %.bc28, i64 5
  call spir_func void @llvm.genx.GenISA.PredicatedStore.p1i32.i32(ptr addrspace(1) %82, i32 %.extract39, i64 4, i1 %117) #3
  %.extract41 = extractelement <8 x i32> %.bc28, i64 6
  call spir_func void @llvm.genx.GenISA.PredicatedStore.p1i32.i32(ptr addrspace(1) %84, i32 %.extract41, i64 4, i1 %118) #3
  %.extract43 = extractelement <8 x i32> %.bc28, i64 7
  call spir_func void @llvm.genx.GenISA.PredicatedStore.p1i32.i32(ptr addrspace(1) %86, i32 %.extract43, i64 4, i1 %119) #3
  ret void
}

attributes #0 = { mustprogress nounwind willreturn }
attributes #1 = { convergent mustprogress nofree nounwind willreturn memory(none) }
attributes #2 = { mustprogress nofree nosync nounwind willreturn memory(none) }
attributes #3 = { nounwind willreturn }
attributes #4 = { convergent nounwind willreturn memory(none) }
attributes #5 = { nounwind willreturn memory(none) }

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
