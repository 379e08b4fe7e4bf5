; The kernels of `llvm2amd selftest`. Each runs as 2 workgroups of 128, and its result is exactly defined.
target triple = "amdgcn-amd-amdhsa"

@tile = internal addrspace(3) global [128 x i32] poison

; The work-item's number in the grid, by way of a hidden argument that the runtime must fill in.
define internal i32 @index() alwaysinline {
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %size.at = getelementptr i8, ptr addrspace(4) %hidden, i64 12
  %size.short = load i16, ptr addrspace(4) %size.at, align 4
  %size = zext i16 %size.short to i32
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %first = mul i32 %group, %size
  %i = add i32 %first, %item
  ret i32 %i
}

define internal i32 @get(ptr addrspace(1) %in) alwaysinline {
  %i = call i32 @index()
  %at = getelementptr i32, ptr addrspace(1) %in, i32 %i
  %x = load i32, ptr addrspace(1) %at
  ret i32 %x
}

define internal void @put(ptr addrspace(1) %out, i32 %x) alwaysinline {
  %i = call i32 @index()
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %i
  store i32 %x, ptr addrspace(1) %at
  ret void
}

define amdgpu_kernel void @integers(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %x = call i32 @get(ptr addrspace(1) %in)
  %wide = zext i32 %x to i64
  %square = mul i64 %wide, %wide
  %high = lshr i64 %wide, 9
  %divisor = or i64 %high, 1
  %quotient = udiv i64 %square, %divisor
  %low = trunc i64 %quotient to i32
  %bits = call i32 @llvm.ctpop.i32(i32 %x)
  %y = call i32 @llvm.fshl.i32(i32 %low, i32 %x, i32 %bits)
  call void @put(ptr addrspace(1) %out, i32 %y)
  ret void
}

define amdgpu_kernel void @floats(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %x = call i32 @get(ptr addrspace(1) %in)
  %double = uitofp i32 %x to double
  %root = call double @llvm.sqrt.f64(double %double)
  %third = fdiv double %root, 3.0
  %single = fptrunc double %third to float
  %half = fptrunc float %single to half
  %sum = fadd half %half, 1.5
  %back = fpext half %sum to float
  %ratio = fdiv float %single, %back
  %fused = call float @llvm.fma.f32(float %ratio, float %single, float %back)
  %y = bitcast float %fused to i32
  call void @put(ptr addrspace(1) %out, i32 %y)
  ret void
}

; The lanes leave the loop at different times: this counts Collatz steps.
define amdgpu_kernel void @branches(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %x = call i32 @get(ptr addrspace(1) %in)
  %small = and i32 %x, 63
  %start = add i32 %small, 2
  br label %loop
loop:
  %n = phi i32 [ %start, %entry ], [ %next, %latch ]
  %steps = phi i32 [ 0, %entry ], [ %counted, %latch ]
  %is.odd = trunc i32 %n to i1
  br i1 %is.odd, label %odd, label %even
odd:
  %triple = mul i32 %n, 3
  %up = add i32 %triple, 1
  br label %latch
even:
  %down = lshr i32 %n, 1
  br label %latch
latch:
  %next = phi i32 [ %up, %odd ], [ %down, %even ]
  %counted = add i32 %steps, 1
  %ended = icmp eq i32 %next, 1
  br i1 %ended, label %done, label %loop
done:
  call void @put(ptr addrspace(1) %out, i32 %counted)
  ret void
}

; Each wave reads what another wrote.
define amdgpu_kernel void @barrier(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %x = call i32 @get(ptr addrspace(1) %in)
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(3) @tile, i32 %item
  store i32 %x, ptr addrspace(3) %mine
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %mirror = sub i32 127, %item
  %theirs = getelementptr i32, ptr addrspace(3) @tile, i32 %mirror
  %y = load i32, ptr addrspace(3) %theirs
  call void @put(ptr addrspace(1) %out, i32 %y)
  ret void
}

define amdgpu_kernel void @atomics(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %x = call i32 @get(ptr addrspace(1) %in)
  %bin = and i32 %x, 31
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %bin
  %1 = atomicrmw add ptr addrspace(1) %at, i32 %x syncscope("agent") monotonic
  %total = getelementptr i32, ptr addrspace(1) %out, i32 32
  %2 = atomicrmw add ptr addrspace(1) %total, i32 %x syncscope("agent") monotonic
  ret void
}

define amdgpu_kernel void @lanes(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %x = call i32 @get(ptr addrspace(1) %in)
  %from = and i32 %x, 124
  %fetched = call i32 @llvm.amdgcn.ds.bpermute(i32 %from, i32 %x)
  %swapped = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %fetched, i32 177, i32 15, i32 15, i1 true)
  %negative = icmp slt i32 %swapped, 0
  %mask = call i64 @llvm.amdgcn.ballot.i64(i1 %negative)
  %votes = trunc i64 %mask to i32
  %fifth = call i32 @llvm.amdgcn.readlane.i32(i32 %swapped, i32 5)
  %mixed = xor i32 %votes, %fifth
  %y = add i32 %mixed, %swapped
  call void @put(ptr addrspace(1) %out, i32 %y)
  ret void
}

define internal void @fill(ptr addrspace(5) %table, i32 %seed) noinline {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr i32, ptr addrspace(5) %table, i32 %i
  %next = add i32 %i, 1
  %value = mul i32 %seed, %next
  store i32 %value, ptr addrspace(5) %at
  %more = icmp ult i32 %next, 32
  br i1 %more, label %loop, label %done
done:
  ret void
}

; A real call, and an array in scratch memory.
define amdgpu_kernel void @stack(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %table = alloca [32 x i32], addrspace(5)
  %x = call i32 @get(ptr addrspace(1) %in)
  call void @fill(ptr addrspace(5) %table, i32 %x)
  %which = lshr i32 %x, 27
  %at = getelementptr i32, ptr addrspace(5) %table, i32 %which
  %y = load i32, ptr addrspace(5) %at
  call void @put(ptr addrspace(1) %out, i32 %y)
  ret void
}
