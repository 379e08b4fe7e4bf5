"""The reference: a kernel's IR on the host JIT, where each work-item is a wave of its own."""

import ctypes
import re
import threading
from functools import cache

import llvmlite.binding as llvm

_GPU_ONLY = re.compile(
    r'^(?:target |declare .*@llvm\.amdgcn\.).*|,? addrspace\(\d\)|amdgpu_kernel | syncscope\("\w+"\)| inreg',
    re.M,
)
_CAST = re.compile(r"addrspacecast(?= \(?ptr)")
_SUPPORT = """
@host.item = global i32 0
@host.group = global i32 0
@host.barrier = global ptr null
define i32 @host.workitem.id.x() {
  %id = load i32, ptr @host.item
  ret i32 %id
}
define i32 @host.workgroup.id.x() {
  %id = load i32, ptr @host.group
  ret i32 %id
}
define void @host.s.barrier() {
  %wait = load ptr, ptr @host.barrier
  call void %wait()
  ret void
}
define i32 @host.ballot.i32(i1 %vote) {
  %mask = zext i1 %vote to i32
  ret i32 %mask
}
define i64 @host.ballot.i64(i1 %vote) {
  %mask = zext i1 %vote to i64
  ret i64 %mask
}
define i32 @host.mbcnt.lo(i32 %mask, i32 %base) { ret i32 %base }
define i32 @host.mbcnt.hi(i32 %mask, i32 %base) { ret i32 %base }
define i32 @host.wave.reduce.umax.i32(i32 %value, i32 %strategy) { ret i32 %value }
define i32 @host.ds.bpermute(i32 %address, i32 %value) { ret i32 %value }
"""
# Beside a dynamic alloca, LLVM 22 passes 32-byte vectors by aligned stores to a stack aligned to 16.
_ALIGNED_STACK = '!llvm.module.flags = !{!9999}\n!9999 = !{i32 1, !"override-stack-alignment", i32 32}\n'
_BODY = re.compile(r"^(define .*) \{$", re.M)
_DEFINITION = re.compile(r"^define \w+ (@[\w.]+).*?}\n", re.M | re.S)


@cache
def _host():
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # With AVX-512's half instructions LLVM 22 loses a NaN in llvm.maximum, and aborts on some programs.
    features = llvm.get_host_cpu_features()
    features.update({name: False for name in features if name.startswith(("avx512", "avx10"))})
    return llvm.Target.from_default_triple(), llvm.get_host_cpu_name(), features.flatten()


def _jit(ir):
    text = _CAST.sub("bitcast", _GPU_ONLY.sub("", ir)).replace("@llvm.amdgcn.", "@host.")
    text = _BODY.sub(r'\1 "stackrealign" {', text) + _ALIGNED_STACK
    support = _DEFINITION.sub(lambda found: found[0] if found[1] in text else "", _SUPPORT)
    target, cpu, features = _host()
    module = llvm.parse_assembly(text + support, llvm.create_context())
    engine = llvm.create_mcjit_compiler(module, target.create_target_machine(cpu, features, opt=0))
    engine.finalize_object()
    return engine


def run_on_host(ir, groups, lanes, args):
    """Run @kernel, whose arguments are numpy arrays and 32-bit integers."""
    engine = _jit(ir)
    types = [ctypes.c_void_p if hasattr(arg, "ctypes") else ctypes.c_uint32 for arg in args]
    values = [arg.ctypes.data if hasattr(arg, "ctypes") else int(arg) for arg in args]
    kernel = ctypes.CFUNCTYPE(None, *types)(engine.get_function_address("kernel"))
    item, group, barrier = (
        type.from_address(engine.get_global_value_address(f"host.{name}"))
        for name, type in (("item", ctypes.c_int), ("group", ctypes.c_int), ("barrier", ctypes.c_void_p))
    )
    for number in range(groups):
        group.value = number
        if "amdgcn.s.barrier" in ir:
            _take_turns(lambda: kernel(*values), lanes, item, barrier)
            continue
        for lane in range(lanes):
            item.value = lane
            kernel(*values)


def _take_turns(kernel, lanes, item, barrier):
    """One thread for each work-item, of which one runs at a time."""
    turn, meeting = threading.Lock(), threading.Barrier(lanes)

    @ctypes.CFUNCTYPE(None)
    def wait():
        own = item.value
        turn.release()
        meeting.wait()
        turn.acquire()
        item.value = own

    def work(lane):
        with turn:
            item.value = lane
            kernel()

    barrier.value = ctypes.cast(wait, ctypes.c_void_p).value
    threads = [threading.Thread(target=work, args=(lane,)) for lane in range(lanes)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
