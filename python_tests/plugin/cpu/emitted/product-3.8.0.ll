; {"num_warps": 2, "threads_per_warp": 16, "shared": 0, "signature": {"a": "*bf16", "b": "*bf16", "c": "tensordesc<fp32[16, 32]>"}}
; ModuleID = 'LLVMDialectModule'
source_filename = "LLVMDialectModule"
target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-n8:16:32:64"
target triple = "spir64-unknown-unknown"

; Function Attrs: mustprogress nounwind willreturn
declare spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vib(ptr addrspace(1), i32, i1) local_unnamed_addr #0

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
define spir_kernel void @product(ptr addrspace(1) %0, ptr addrspace(1) %1, ptr addrspace(1) %2, i64 %3, i64 %4, i64 %5, i64 %6, i1 %7, i1 %8, i32 %9, i32 %10, i64 %11, i64 %12, ptr addrspace(1) nofree readnone captures(none) %13, ptr addrspace(1) nofree readnone captures(none) %14) local_unnamed_addr #0 !reqd_work_group_size !7 !intel_reqd_sub_group_size !8 {
  %16 = tail call spir_func i64 @_Z12get_local_idj(i32 0) #3
  %17 = tail call spir_func i32 @_Z16get_sub_group_id() #4
  %18 = alloca [32 x i16], align 2
  %19 = ptrtoint ptr addrspace(1) %0 to i64
  %20 = and i64 %19, -64
  %21 = inttoptr i64 %20 to ptr addrspace(1)
  %22 = trunc i64 %19 to i32
  %23 = and i32 %22, 63
  %24 = or disjoint i32 %23, 64
  %25 = lshr i32 %23, 1
  %26 = insertelement <2 x i32> <i32 poison, i32 0>, i32 %25, i64 0
  call spir_func void @_Z32__spirv_Subgroup2DBlockLoadINTELiiiiPU3AS1viiiDv2_iPv(i32 2, i32 16, i32 16, i32 2, ptr addrspace(1) nonnull readonly %21, i32 %24, i32 12, i32 64, <2 x i32> %26, ptr nonnull writeonly %18) #4
  %27 = load <32 x i16>, ptr %18, align 64
  %28 = shufflevector <32 x i16> %27, <32 x i16> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  %29 = shufflevector <32 x i16> %27, <32 x i16> poison, <8 x i32> <i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>
  %30 = shufflevector <32 x i16> %27, <32 x i16> poison, <8 x i32> <i32 16, i32 17, i32 18, i32 19, i32 20, i32 21, i32 22, i32 23>
  %31 = shufflevector <32 x i16> %27, <32 x i16> poison, <8 x i32> <i32 24, i32 25, i32 26, i32 27, i32 28, i32 29, i32 30, i32 31>
  %32 = call spir_func i32 @_Z16get_sub_group_id() #4
  %33 = shl i32 %32, 4
  %34 = and i32 %33, 16
  %35 = alloca [8 x i32], align 4
  %36 = ptrtoint ptr addrspace(1) %1 to i64
  %37 = and i64 %36, -64
  %38 = inttoptr i64 %37 to ptr addrspace(1)
  %39 = trunc i64 %36 to i32
  %40 = and i32 %39, 63
  %41 = or disjoint i32 %40, 64
  %42 = lshr i32 %40, 2
  %43 = insertelement <2 x i32> poison, i32 %42, i64 0
  %44 = insertelement <2 x i32> %43, i32 %34, i64 1
  call spir_func void @_Z41__spirv_Subgroup2DBlockLoadTransposeINTELiiiiPU3AS1viiiDv2_iPv(i32 4, i32 8, i32 16, i32 1, ptr addrspace(1) nonnull readonly %38, i32 %41, i32 32, i32 64, <2 x i32> %44, ptr nonnull writeonly %35) #4
  %45 = load <8 x i32>, ptr %35, align 32
  %46 = alloca [8 x i32], align 4
  %47 = add nuw nsw i32 %42, 8
  %48 = insertelement <2 x i32> poison, i32 %47, i64 0
  %49 = insertelement <2 x i32> %48, i32 %34, i64 1
  call spir_func void @_Z41__spirv_Subgroup2DBlockLoadTransposeINTELiiiiPU3AS1viiiDv2_iPv(i32 4, i32 8, i32 16, i32 1, ptr addrspace(1) nonnull readonly %38, i32 %41, i32 32, i32 64, <2 x i32> %49, ptr nonnull writeonly %46) #4
  %50 = load <8 x i32>, ptr %46, align 32
  %51 = call spir_func <8 x float> @_Z45__spirv_SubgroupMatrixMultiplyAccumulateINTELiDv8_sDv8_iDv8_fi(i32 16, <8 x i16> %28, <8 x i32> %45, <8 x float> zeroinitializer, i32 12288) #5
  %52 = call spir_func <8 x float> @_Z45__spirv_SubgroupMatrixMultiplyAccumulateINTELiDv8_sDv8_iDv8_fi(i32 16, <8 x i16> %29, <8 x i32> %45, <8 x float> zeroinitializer, i32 12288) #5
  %53 = call spir_func <8 x float> @_Z45__spirv_SubgroupMatrixMultiplyAccumulateINTELiDv8_sDv8_iDv8_fi(i32 16, <8 x i16> %30, <8 x i32> %50, <8 x float> %51, i32 12288) #5
  %54 = call spir_func <8 x float> @_Z45__spirv_SubgroupMatrixMultiplyAccumulateINTELiDv8_sDv8_iDv8_fi(i32 16, <8 x i16> %31, <8 x i32> %50, <8 x float> %52, i32 12288) #5
  %55 = and i64 %16, 31
  %56 = mul i64 %55, %6
  %57 = getelementptr [4 x i8], ptr addrspace(1) %2, i64 %56
  %58 = getelementptr [4 x i8], ptr addrspace(1) %2, i64 %5
  %59 = getelementptr [4 x i8], ptr addrspace(1) %58, i64 %56
  %.idx = shl i64 %5, 3
  %60 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx
  %61 = getelementptr [4 x i8], ptr addrspace(1) %60, i64 %56
  %.idx1 = mul i64 %5, 12
  %62 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx1
  %63 = getelementptr [4 x i8], ptr addrspace(1) %62, i64 %56
  %.idx2 = shl i64 %5, 4
  %64 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx2
  %65 = getelementptr [4 x i8], ptr addrspace(1) %64, i64 %56
  %.idx3 = mul i64 %5, 20
  %66 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx3
  %67 = getelementptr [4 x i8], ptr addrspace(1) %66, i64 %56
  %.idx4 = mul i64 %5, 24
  %68 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx4
  %69 = getelementptr [4 x i8], ptr addrspace(1) %68, i64 %56
  %.idx5 = mul i64 %5, 28
  %70 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx5
  %71 = getelementptr [4 x i8], ptr addrspace(1) %70, i64 %56
  %.idx6 = shl i64 %5, 5
  %72 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx6
  %73 = getelementptr [4 x i8], ptr addrspace(1) %72, i64 %56
  %.idx7 = mul i64 %5, 36
  %74 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx7
  %75 = getelementptr [4 x i8], ptr addrspace(1) %74, i64 %56
  %.idx8 = mul i64 %5, 40
  %76 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx8
  %77 = getelementptr [4 x i8], ptr addrspace(1) %76, i64 %56
  %.idx9 = mul i64 %5, 44
  %78 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx9
  %79 = getelementptr [4 x i8], ptr addrspace(1) %78, i64 %56
  %.idx10 = mul i64 %5, 48
  %80 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx10
  %81 = getelementptr [4 x i8], ptr addrspace(1) %80, i64 %56
  %.idx11 = mul i64 %5, 52
  %82 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx11
  %83 = getelementptr [4 x i8], ptr addrspace(1) %82, i64 %56
  %.idx12 = mul i64 %5, 56
  %84 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx12
  %85 = getelementptr [4 x i8], ptr addrspace(1) %84, i64 %56
  %.idx13 = mul i64 %5, 60
  %86 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx13
  %87 = getelementptr [4 x i8], ptr addrspace(1) %86, i64 %56
  %88 = icmp sgt i64 %3, 0
  %89 = icmp sgt i64 %3, 1
  %90 = icmp sgt i64 %3, 2
  %91 = icmp sgt i64 %3, 3
  %92 = icmp sgt i64 %3, 4
  %93 = icmp sgt i64 %3, 5
  %94 = icmp sgt i64 %3, 6
  %95 = icmp sgt i64 %3, 7
  %96 = icmp sgt i64 %3, 8
  %97 = icmp sgt i64 %3, 9
  %98 = icmp sgt i64 %3, 10
  %99 = icmp sgt i64 %3, 11
  %100 = icmp sgt i64 %3, 12
  %101 = icmp sgt i64 %3, 13
  %102 = icmp sgt i64 %3, 14
  %103 = icmp sgt i64 %3, 15
  %104 = icmp slt i64 %55, %4
  %105 = zext i1 %88 to i32
  %106 = zext i1 %104 to i32
  %107 = and i32 %105, %106
  %108 = trunc i32 %107 to i1
  %109 = zext i1 %89 to i32
  %110 = zext i1 %104 to i32
  %111 = and i32 %109, %110
  %112 = trunc i32 %111 to i1
  %113 = zext i1 %90 to i32
  %114 = zext i1 %104 to i32
  %115 = and i32 %113, %114
  %116 = trunc i32 %115 to i1
  %117 = zext i1 %91 to i32
  %118 = zext i1 %104 to i32
  %119 = and i32 %117, %118
  %120 = trunc i32 %119 to i1
  %121 = zext i1 %92 to i32
  %122 = zext i1 %104 to i32
  %123 = and i32 %121, %122
  %124 = trunc i32 %123 to i1
  %125 = zext i1 %93 to i32
  %126 = zext i1 %104 to i32
  %127 = and i32 %125, %126
  %128 = trunc i32 %127 to i1
  %129 = zext i1 %94 to i32
  %130 = zext i1 %104 to i32
  %131 = and i32 %129, %130
  %132 = trunc i32 %131 to i1
  %133 = zext i1 %95 to i32
  %134 = zext i1 %104 to i32
  %135 = and i32 %133, %134
  %136 = trunc i32 %135 to i1
  %137 = zext i1 %96 to i32
  %138 = zext i1 %104 to i32
  %139 = and i32 %137, %138
  %140 = trunc i32 %139 to i1
  %141 = zext i1 %97 to i32
  %142 = zext i1 %104 to i32
  %143 = and i32 %141, %142
  %144 = trunc i32 %143 to i1
  %145 = zext i1 %98 to i32
  %146 = zext i1 %104 to i32
  %147 = and i32 %145, %146
  %148 = trunc i32 %147 to i1
  %149 = zext i1 %99 to i32
  %150 = zext i1 %104 to i32
  %151 = and i32 %149, %150
  %152 = trunc i32 %151 to i1
  %153 = zext i1 %100 to i32
  %154 = zext i1 %104 to i32
  %155 = and i32 %153, %154
  %156 = trunc i32 %155 to i1
  %157 = zext i1 %101 to i32
  %158 = zext i1 %104 to i32
  %159 = and i32 %157, %158
  %160 = trunc i32 %159 to i1
  %161 = zext i1 %102 to i32
  %162 = zext i1 %104 to i32
  %163 = and i32 %161, %162
  %164 = trunc i32 %163 to i1
  %165 = zext i1 %103 to i32
  %166 = zext i1 %104 to i32
  %167 = and i32 %165, %166
  %168 = trunc i32 %167 to i1
  %.bc = bitcast <8 x float> %53 to <8 x i32>
  %.extract = extractelement <8 x i32> %.bc, i64 0
  call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vib(ptr addrspace(1) %57, i32 %.extract, i1 %108) #4
  %.extract15 = extractelement <8 x i32> %.bc, i64 1
  call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vib(ptr addrspace(1) %59, i32 %.extract15, i1 %112) #4
  %.extract17 = extractelement <8 x i32> %.bc, i64 2
  call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vib(ptr addrspace(1) %61, i32 %.extract17, i1 %116) #4
  %.extract19 = extractelement <8 x i32> %.bc, i64 3
  call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vib(ptr addrspace(1) %63, i32 %.extract19, i1 %120) #4
  %.extract21 = extractelement <8 x i32> %.bc, i64 4
  call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vib(ptr addrspace(1) %65, i32 %.extract21, i1 %124) #4
  %.extract23 = extractelement <8 x i32> %.bc, i64 5
  call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vib(ptr addrspace(1) %67, i32 %.extract23, i1 %128) #4
  %.extract25 = extractelement <8 x i32> %.bc, i64 6
  call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vib(ptr addrspace(1) %69, i32 %.extract25, i1 %132) #4
  %.extract27 = extractelement <8 x i32> %.bc, i64 7
  call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vib(ptr addrspace(1) %71, i32 %.extract27, i1 %136) #4
  %.bc28 = bitcast <8 x float> %54 to <8 x i32>
  %.extract29 = extractelement <8 x i32> %.bc28, i64 0
  call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vib(ptr addrspace(1) %73, i32 %.extract29, i1 %140) #4
  %.extract31 = extractelement <8 x i32> %.bc28, i64 1
  call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vib(ptr addrspace(1) %75, i32 %.extract31, i1 %144) #4
  %.extract33 = extractelement <8 x i32> %.bc28, i64 2
  call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vib(ptr addrspace(1) %77, i32 %.extract33, i1 %148) #4
  %.extract35 = extractelement <8 x i32> %.bc28, i64 3
  call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vib(ptr addrspace(1) %79, i32 %.extract35, i1 %152) #4
  %.extract37 = extractelement <8 x i32> %.bc28, i64 4
  call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vib(ptr addrspace(1) %81, i32 %.extract37, i1 %156) #4
  %.extract39 = extractelement <8 x i32> %.bc28, i64 5
  call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vib(ptr addrspace(1) %83, i32 %.extract39, i1 %160) #4
  %.extract41 = extractelement <8 x i32> %.bc28, i64 6
  call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vib(ptr addrspace(1) %85, i32 %.extract41, i1 %164) #4
  %.extract43 = extractelement <8 x i32> %.bc28, i64 7
  call spir_func void @_Z28__spirv_PredicatedStoreINTELPU3AS1vib(ptr addrspace(1) %87, i32 %.extract43, i1 %168) #4
  ret void
}

attributes #0 = { mustprogress nounwind willreturn }
attributes #1 = { convergent mustprogress nofree nounwind willreturn memory(none) }
attributes #2 = { mustprogress nofree nosync nounwind willreturn memory(none) }
attributes #3 = { nounwind willreturn memory(none) }
attributes #4 = { nounwind willreturn }
attributes #5 = { convergent nounwind willreturn memory(none) }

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
