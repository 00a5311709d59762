; {"num_warps": 2, "threads_per_warp": 16, "shared": 0, "signature": {"a": "*bf16", "b": "*bf16", "c": "tensordesc<fp32[16, 32]>"}}
; ModuleID = 'LLVMDialectModule'
source_filename = "LLVMDialectModule"
target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-n8:16:32:64"
target triple = "spir64-unknown-unknown"

; Function Attrs: convergent mustprogress nofree nounwind willreturn memory(none)
declare spir_func <8 x float> @_Z45__spirv_SubgroupMatrixMultiplyAccumulateINTELiDv8_sDv8_iDv8_fi(i32, <8 x i16>, <8 x i32>, <8 x float>, i32) local_unnamed_addr #0

; Function Attrs: mustprogress nounwind willreturn
; Unknown intrinsic
declare spir_func <8 x i32> @llvm.genx.GenISA.LSC2DBlockRead.v8i32(i64, i32, i32, i32, i32, i32, i32, i32, i32, i32, i1, i1, i32) #1

; Function Attrs: mustprogress nounwind willreturn
; Unknown intrinsic
declare spir_func <32 x i16> @llvm.genx.GenISA.LSC2DBlockRead.v32i16(i64, i32, i32, i32, i32, i32, i32, i32, i32, i32, i1, i1, i32) #1

; Function Attrs: mustprogress nofree nosync nounwind willreturn memory(none)
declare spir_func i64 @_Z12get_local_idj(i32) local_unnamed_addr #2

; Function Attrs: mustprogress nounwind willreturn
declare spir_func i32 @_Z16get_sub_group_id() local_unnamed_addr #1

; Function Attrs: mustprogress nounwind willreturn
define spir_kernel void @product(ptr addrspace(1) %0, ptr addrspace(1) %1, ptr addrspace(1) nofree writeonly captures(none) %2, i64 %3, i64 %4, i64 %5, i64 %6, i1 %7, i1 %8, i32 %9, i32 %10, i64 %11, i64 %12, ptr addrspace(1) nofree readnone captures(none) %13, ptr addrspace(1) nofree readnone captures(none) %14) local_unnamed_addr #1 !reqd_work_group_size !7 !intel_reqd_sub_group_size !8 {
  %16 = tail call spir_func i64 @_Z12get_local_idj(i32 0) #3
  %17 = tail call spir_func i32 @_Z16get_sub_group_id() #4
  %18 = ptrtoint ptr addrspace(1) %0 to i64
  %19 = and i64 %18, -64
  %20 = trunc i64 %18 to i32
  %21 = and i32 %20, 63
  %22 = lshr i32 %21, 1
  %23 = add nuw nsw i32 %21, 63
  %24 = tail call spir_func <32 x i16> @llvm.genx.GenISA.LSC2DBlockRead.v32i16(i64 %19, i32 %23, i32 11, i32 63, i32 %22, i32 0, i32 16, i32 16, i32 16, i32 2, i1 false, i1 false, i32 0) #4
  %25 = shufflevector <32 x i16> %24, <32 x i16> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  %26 = shufflevector <32 x i16> %24, <32 x i16> poison, <8 x i32> <i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>
  %27 = shufflevector <32 x i16> %24, <32 x i16> poison, <8 x i32> <i32 16, i32 17, i32 18, i32 19, i32 20, i32 21, i32 22, i32 23>
  %28 = shufflevector <32 x i16> %24, <32 x i16> poison, <8 x i32> <i32 24, i32 25, i32 26, i32 27, i32 28, i32 29, i32 30, i32 31>
  %29 = tail call spir_func i32 @_Z16get_sub_group_id() #4
  %30 = shl i32 %29, 4
  %31 = and i32 %30, 16
  %32 = ptrtoint ptr addrspace(1) %1 to i64
  %33 = and i64 %32, -64
  %34 = trunc i64 %32 to i32
  %35 = and i32 %34, 63
  %36 = lshr i32 %35, 2
  %37 = add nuw nsw i32 %35, 63
  %38 = tail call spir_func <8 x i32> @llvm.genx.GenISA.LSC2DBlockRead.v8i32(i64 %33, i32 %37, i32 31, i32 63, i32 %36, i32 %31, i32 32, i32 8, i32 16, i32 1, i1 true, i1 false, i32 0) #4
  %39 = add nuw nsw i32 %36, 8
  %40 = tail call spir_func <8 x i32> @llvm.genx.GenISA.LSC2DBlockRead.v8i32(i64 %33, i32 %37, i32 31, i32 63, i32 %39, i32 %31, i32 32, i32 8, i32 16, i32 1, i1 true, i1 false, i32 0) #4
  %41 = tail call spir_func <8 x float> @_Z45__spirv_SubgroupMatrixMultiplyAccumulateINTELiDv8_sDv8_iDv8_fi(i32 16, <8 x i16> %25, <8 x i32> %38, <8 x float> zeroinitializer, i32 12288) #5
  %42 = tail call spir_func <8 x float> @_Z45__spirv_SubgroupMatrixMultiplyAccumulateINTELiDv8_sDv8_iDv8_fi(i32 16, <8 x i16> %26, <8 x i32> %38, <8 x float> zeroinitializer, i32 12288) #5
  %43 = tail call spir_func <8 x float> @_Z45__spirv_SubgroupMatrixMultiplyAccumulateINTELiDv8_sDv8_iDv8_fi(i32 16, <8 x i16> %27, <8 x i32> %40, <8 x float> %41, i32 12288) #5
  %44 = tail call spir_func <8 x float> @_Z45__spirv_SubgroupMatrixMultiplyAccumulateINTELiDv8_sDv8_iDv8_fi(i32 16, <8 x i16> %28, <8 x i32> %40, <8 x float> %42, i32 12288) #5
  %45 = and i64 %16, 31
  %46 = mul i64 %45, %6
  %47 = getelementptr [4 x i8], ptr addrspace(1) %2, i64 %5
  %48 = getelementptr [4 x i8], ptr addrspace(1) %47, i64 %46
  %.idx = shl i64 %5, 3
  %49 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx
  %50 = getelementptr [4 x i8], ptr addrspace(1) %49, i64 %46
  %.idx1 = mul i64 %5, 12
  %51 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx1
  %52 = getelementptr [4 x i8], ptr addrspace(1) %51, i64 %46
  %.idx2 = shl i64 %5, 4
  %53 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx2
  %54 = getelementptr [4 x i8], ptr addrspace(1) %53, i64 %46
  %.idx3 = mul i64 %5, 20
  %55 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx3
  %56 = getelementptr [4 x i8], ptr addrspace(1) %55, i64 %46
  %.idx4 = mul i64 %5, 24
  %57 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx4
  %58 = getelementptr [4 x i8], ptr addrspace(1) %57, i64 %46
  %.idx5 = mul i64 %5, 28
  %59 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx5
  %60 = getelementptr [4 x i8], ptr addrspace(1) %59, i64 %46
  %.idx6 = shl i64 %5, 5
  %61 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx6
  %62 = getelementptr [4 x i8], ptr addrspace(1) %61, i64 %46
  %.idx7 = mul i64 %5, 36
  %63 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx7
  %64 = getelementptr [4 x i8], ptr addrspace(1) %63, i64 %46
  %.idx8 = mul i64 %5, 40
  %65 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx8
  %66 = getelementptr [4 x i8], ptr addrspace(1) %65, i64 %46
  %.idx9 = mul i64 %5, 44
  %67 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx9
  %68 = getelementptr [4 x i8], ptr addrspace(1) %67, i64 %46
  %.idx10 = mul i64 %5, 48
  %69 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx10
  %70 = getelementptr [4 x i8], ptr addrspace(1) %69, i64 %46
  %.idx11 = mul i64 %5, 52
  %71 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx11
  %72 = getelementptr [4 x i8], ptr addrspace(1) %71, i64 %46
  %.idx12 = mul i64 %5, 56
  %73 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx12
  %74 = getelementptr [4 x i8], ptr addrspace(1) %73, i64 %46
  %.idx13 = mul i64 %5, 60
  %75 = getelementptr i8, ptr addrspace(1) %2, i64 %.idx13
  %76 = getelementptr [4 x i8], ptr addrspace(1) %75, i64 %46
  %77 = icmp sgt i64 %3, 0
  %78 = icmp sgt i64 %3, 1
  %79 = icmp sgt i64 %3, 2
  %80 = icmp sgt i64 %3, 3
  %81 = icmp sgt i64 %3, 4
  %82 = icmp sgt i64 %3, 5
  %83 = icmp sgt i64 %3, 6
  %84 = icmp sgt i64 %3, 7
  %85 = icmp sgt i64 %3, 8
  %86 = icmp sgt i64 %3, 9
  %87 = icmp sgt i64 %3, 10
  %88 = icmp sgt i64 %3, 11
  %89 = icmp sgt i64 %3, 12
  %90 = icmp sgt i64 %3, 13
  %91 = icmp sgt i64 %3, 14
  %92 = icmp sgt i64 %3, 15
  %93 = icmp slt i64 %45, %4
  %94 = zext i1 %77 to i32
  %95 = zext i1 %93 to i32
  %96 = and i32 %94, %95
  %97 = trunc i32 %96 to i1
  %98 = zext i1 %78 to i32
  %99 = zext i1 %93 to i32
  %100 = and i32 %98, %99
  %101 = trunc i32 %100 to i1
  %102 = zext i1 %79 to i32
  %103 = zext i1 %93 to i32
  %104 = and i32 %102, %103
  %105 = trunc i32 %104 to i1
  %106 = zext i1 %80 to i32
  %107 = zext i1 %93 to i32
  %108 = and i32 %106, %107
  %109 = trunc i32 %108 to i1
  %110 = zext i1 %81 to i32
  %111 = zext i1 %93 to i32
  %112 = and i32 %110, %111
  %113 = trunc i32 %112 to i1
  %114 = zext i1 %82 to i32
  %115 = zext i1 %93 to i32
  %116 = and i32 %114, %115
  %117 = trunc i32 %116 to i1
  %118 = zext i1 %83 to i32
  %119 = zext i1 %93 to i32
  %120 = and i32 %118, %119
  %121 = trunc i32 %120 to i1
  %122 = zext i1 %84 to i32
  %123 = zext i1 %93 to i32
  %124 = and i32 %122, %123
  %125 = trunc i32 %124 to i1
  %126 = zext i1 %85 to i32
  %127 = zext i1 %93 to i32
  %128 = and i32 %126, %127
  %129 = trunc i32 %128 to i1
  %130 = zext i1 %86 to i32
  %131 = zext i1 %93 to i32
  %132 = and i32 %130, %131
  %133 = trunc i32 %132 to i1
  %134 = zext i1 %87 to i32
  %135 = zext i1 %93 to i32
  %136 = and i32 %134, %135
  %137 = trunc i32 %136 to i1
  %138 = zext i1 %88 to i32
  %139 = zext i1 %93 to i32
  %140 = and i32 %138, %139
  %141 = trunc i32 %140 to i1
  %142 = zext i1 %89 to i32
  %143 = zext i1 %93 to i32
  %144 = and i32 %142, %143
  %145 = trunc i32 %144 to i1
  %146 = zext i1 %90 to i32
  %147 = zext i1 %93 to i32
  %148 = and i32 %146, %147
  %149 = trunc i32 %148 to i1
  %150 = zext i1 %91 to i32
  %151 = zext i1 %93 to i32
  %152 = and i32 %150, %151
  %153 = trunc i32 %152 to i1
  %154 = zext i1 %92 to i32
  %155 = zext i1 %93 to i32
  %156 = and i32 %154, %155
  %157 = trunc i32 %156 to i1
  br i1 %97, label %158, label %160

158:                                              ; preds = %15
  %.bc = bitcast <8 x float> %43 to <8 x i32>
  %.extract = extractelement <8 x i32> %.bc, i64 0
  %159 = getelementptr [4 x i8], ptr addrspace(1) %2, i64 %46
  store i32 %.extract, ptr addrspace(1) %159, align 4
  br label %160

160:                                              ; preds = %158, %15
  br i1 %101, label %161, label %162

161:                                              ; preds = %160
  %.bc14 = bitcast <8 x float> %43 to <8 x i32>
  %.extract15 = extractelement <8 x i32> %.bc14, i64 1
  store i32 %.extract15, ptr addrspace(1) %48, align 4
  br label %162

162:                                              ; preds = %161, %160
  br i1 %105, label %163, label %164

163:                                              ; preds = %162
  %.bc16 = bitcast <8 x float> %43 to <8 x i32>
  %.extract17 = extractelement <8 x i32> %.bc16, i64 2
  store i32 %.extract17, ptr addrspace(1) %50, align 4
  br label %164

164:                                              ; preds = %163, %162
  br i1 %109, label %165, label %166

165:                                              ; preds = %164
  %.bc18 = bitcast <8 x float> %43 to <8 x i32>
  %.extract19 = extractelement <8 x i32> %.bc18, i64 3
  store i32 %.extract19, ptr addrspace(1) %52, align 4
  br label %166

166:                                              ; preds = %165, %164
  br i1 %113, label %167, label %168

167:                                              ; preds = %166
  %.bc20 = bitcast <8 x float> %43 to <8 x i32>
  %.extract21 = extractelement <8 x i32> %.bc20, i64 4
  store i32 %.extract21, ptr addrspace(1) %54, align 4
  br label %168

168:                                              ; preds = %167, %166
  br i1 %117, label %169, label %170

169:                                              ; preds = %168
  %.bc22 = bitcast <8 x float> %43 to <8 x i32>
  %.extract23 = extractelement <8 x i32> %.bc22, i64 5
  store i32 %.extract23, ptr addrspace(1) %56, align 4
  br label %170

170:                                              ; preds = %169, %168
  br i1 %121, label %171, label %172

171:                                              ; preds = %170
  %.bc24 = bitcast <8 x float> %43 to <8 x i32>
  %.extract25 = extractelement <8 x i32> %.bc24, i64 6
  store i32 %.extract25, ptr addrspace(1) %58, align 4
  br label %172

172:                                              ; preds = %171, %170
  br i1 %125, label %173, label %174

173:                                              ; preds = %172
  %.bc26 = bitcast <8 x float> %43 to <8 x i32>
  %.extract27 = extractelement <8 x i32> %.bc26, i64 7
  store i32 %.extract27, ptr addrspace(1) %60, align 4
  br label %174

174:                                              ; preds = %173, %172
  br i1 %129, label %175, label %176

175:                                              ; preds = %174
  %.bc28 = bitcast <8 x float> %44 to <8 x i32>
  %.extract29 = extractelement <8 x i32> %.bc28, i64 0
  store i32 %.extract29, ptr addrspace(1) %62, align 4
  br label %176

176:                                              ; preds = %175, %174
  br i1 %133, label %177, label %178

177:                                              ; preds = %176
  %.bc30 = bitcast <8 x float> %44 to <8 x i32>
  %.extract31 = extractelement <8 x i32> %.bc30, i64 1
  store i32 %.extract31, ptr addrspace(1) %64, align 4
  br label %178

178:                                              ; preds = %177, %176
  br i1 %137, label %179, label %180

179:                                              ; preds = %178
  %.bc32 = bitcast <8 x float> %44 to <8 x i32>
  %.extract33 = extractelement <8 x i32> %.bc32, i64 2
  store i32 %.extract33, ptr addrspace(1) %66, align 4
  br label %180

180:                                              ; preds = %179, %178
  br i1 %141, label %181, label %182

181:                                              ; preds = %180
  %.bc34 = bitcast <8 x float> %44 to <8 x i32>
  %.extract35 = extractelement <8 x i32> %.bc34, i64 3
  store i32 %.extract35, ptr addrspace(1) %68, align 4
  br label %182

182:                                              ; preds = %181, %180
  br i1 %145, label %183, label %184

183:                                              ; preds = %182
  %.bc36 = bitcast <8 x float> %44 to <8 x i32>
  %.extract37 = extractelement <8 x i32> %.bc36, i64 4
  store i32 %.extract37, ptr addrspace(1) %70, align 4
  br label %184

184:                                              ; preds = %183, %182
  br i1 %149, label %185, label %186

185:                                              ; preds = %184
  %.bc38 = bitcast <8 x float> %44 to <8 x i32>
  %.extract39 = extractelement <8 x i32> %.bc38, i64 5
  store i32 %.extract39, ptr addrspace(1) %72, align 4
  br label %186

186:                                              ; preds = %185, %184
  br i1 %153, label %187, label %188

187:                                              ; preds = %186
  %.bc40 = bitcast <8 x float> %44 to <8 x i32>
  %.extract41 = extractelement <8 x i32> %.bc40, i64 6
  store i32 %.extract41, ptr addrspace(1) %74, align 4
  br label %188

188:                                              ; preds = %187, %186
  br i1 %157, label %189, label %190

189:                                              ; preds = %188
  %.bc42 = bitcast <8 x float> %44 to <8 x i32>
  %.extract43 = extractelement <8 x i32> %.bc42, i64 7
  store i32 %.extract43, ptr addrspace(1) %76, align 4
  br label %190

190:                                              ; preds = %189, %188
  ret void
}

attributes #0 = { convergent mustprogress nofree nounwind willreturn memory(none) }
attributes #1 = { mustprogress nounwind willreturn }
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
