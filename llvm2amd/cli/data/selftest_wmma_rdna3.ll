
; RDNA3's matrix product, for which both halves of a wave must hold the same operands.
; The operands are small integers, so no sum is rounded. Each result counts by its position.
define amdgpu_kernel void @matrix(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %i = call i32 @index()
  %row = and i32 %i, -17
  %at = getelementptr i32, ptr addrspace(1) %in, i32 %row
  %x = load i32, ptr addrspace(1) %at
  %digits = bitcast i32 %x to <16 x i2>
  %a = uitofp <16 x i2> %digits to <16 x half>
  %b = fsub <16 x half> splat (half 2.0), %a
  %d = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16.v8f32.v16f16(
    <16 x half> %a, <16 x half> %b, <8 x float> zeroinitializer)
  %whole = fptosi <8 x float> %d to <8 x i32>
  %weighted = mul <8 x i32> %whole, <i32 1, i32 3, i32 5, i32 7, i32 9, i32 11, i32 13, i32 15>
  %y = call i32 @llvm.vector.reduce.add.v8i32(<8 x i32> %weighted)
  call void @put(ptr addrspace(1) %out, i32 %y)
  ret void
}
