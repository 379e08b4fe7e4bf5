
; CDNA's matrix product.
; The operands are small integers, so no sum is rounded. Each result counts by its position.
define amdgpu_kernel void @matrix(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %x = call i32 @get(ptr addrspace(1) %in)
  %digits = bitcast i32 %x to <4 x i8>
  %a = uitofp <4 x i8> %digits to <4 x half>
  %b = fsub <4 x half> splat (half 2.0), %a
  %d = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16f16(
    <4 x half> %a, <4 x half> %b, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
  %whole = fptosi <4 x float> %d to <4 x i32>
  %weighted = mul <4 x i32> %whole, <i32 1, i32 3, i32 5, i32 7>
  %y = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %weighted)
  call void @put(ptr addrspace(1) %out, i32 %y)
  ret void
}
