; out[i] = a[i] + b[i] for i < n, one work-item for each element.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @vadd(ptr addrspace(1) %a, ptr addrspace(1) %b, ptr addrspace(1) %out, i32 %n) {
entry:
  ; The workgroup's size is a hidden argument, which the runtime puts after the kernel's own.
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %size.at = getelementptr inbounds i8, ptr addrspace(4) %hidden, i64 12
  %size.short = load i16, ptr addrspace(4) %size.at, align 4
  %size = zext i16 %size.short to i32
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %first = mul i32 %group, %size
  %i = add i32 %first, %item
  %inside = icmp ult i32 %i, %n
  br i1 %inside, label %add, label %done

add:
  %index = zext i32 %i to i64
  %a.at = getelementptr inbounds float, ptr addrspace(1) %a, i64 %index
  %b.at = getelementptr inbounds float, ptr addrspace(1) %b, i64 %index
  %out.at = getelementptr inbounds float, ptr addrspace(1) %out, i64 %index
  %x = load float, ptr addrspace(1) %a.at
  %y = load float, ptr addrspace(1) %b.at
  %sum = fadd float %x, %y
  store float %sum, ptr addrspace(1) %out.at
  br label %done

done:
  ret void
}
