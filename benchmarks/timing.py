"""Warm compile time from IR text to code: ours, llvmlite's LLVM, and Debian's libLLVM through its C API.

Both references parse, verify and emit a relocatable object. They do not link it. They run the O3 pipeline
unless the IR has been through it already, even in the few cases where we choose to run it a second time.
"""

import ctypes
import time
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from functools import cache

from llvmlite import binding

import llvm2amd
from llvm2amd.llvm.source import read_source
from llvm2amd.llvm.stated import is_optimized
from tests.support.reference import GENERIC_ALLOCA, LIBRARY_CALL, TRIPLE, private_alloca

_AGGRESSIVE, _PIC, _OBJECT_FILE, _RETURN_STATUS = 3, 2, 1, 2
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def reference_text(case):
    """The case as LLVM accepts it, or None if it needs a device library or has inline assembly.

    llvmlite has no assembly parser for AMDGPU, and ends the process on meeting any.
    """
    return (
        None
        if LIBRARY_CALL.search(case.ir) or " asm " in case.ir
        else GENERIC_ALLOCA.sub(private_alloca, case.ir)
    )


def needs_middle_end(case):
    return not is_optimized(read_source(case.ir))


@cache
def _llvmlite_machine(target):
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    return binding.Target.from_triple(TRIPLE).create_target_machine(
        target, opt=3, reloc="pic", codemodel="default"
    )


def with_llvmlite(text, target, optimize):
    machine = _llvmlite_machine(target)
    module = binding.parse_assembly(text, binding.create_context())
    module.triple, module.data_layout = TRIPLE, str(machine.target_data)
    module.verify()
    if optimize:
        builder = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(3))
        builder.getModulePassManager().run(module, builder)
    return machine.emit_object(module)


class _SharedLlvm:
    def __init__(self):
        self.library = ctypes.CDLL("libLLVM-22.so")
        for part in ("TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"):
            self.call(f"InitializeAMDGPU{part}")

    def call(self, name, *args, returns=c_void_p):
        function = getattr(self.library, f"LLVM{name}")
        function.restype = returns
        result = function(*args)
        return c_void_p(result) if returns is c_void_p else result

    def check(self, name, *args):
        message = c_char_p()
        if self.call(name, *args, byref(message), returns=c_int):
            raise RuntimeError(f"{name}: {message.value}")


@cache
def _shared_machine(target):
    llvm, handle = _SharedLlvm(), c_void_p()
    llvm.check("GetTargetFromTriple", TRIPLE.encode(), byref(handle))
    return llvm, llvm.call(
        "CreateTargetMachine", handle, TRIPLE.encode(), target.encode(), b"", _AGGRESSIVE, _PIC, 0
    )


def with_libllvm(text, target, optimize):
    llvm, machine = _shared_machine(target)
    data, context, module, output = text.encode(), llvm.call("ContextCreate"), c_void_p(), c_void_p()
    source = llvm.call("CreateMemoryBufferWithMemoryRangeCopy", data, c_size_t(len(data)), b"case")
    llvm.check("ParseIRInContext", context, source, byref(module))
    llvm.call("SetTarget", module, TRIPLE.encode())
    llvm.call("SetModuleDataLayout", module, llvm.call("CreateTargetDataLayout", machine))
    llvm.check("VerifyModule", module, _RETURN_STATUS)
    options = llvm.call("CreatePassBuilderOptions")
    if optimize and llvm.call("RunPasses", module, b"default<O3>", machine, options):
        raise RuntimeError("LLVMRunPasses failed")
    if llvm.call(
        "TargetMachineEmitToMemoryBuffer",
        machine,
        module,
        _OBJECT_FILE,
        byref(c_char_p()),
        byref(output),
        returns=c_int,
    ):
        raise RuntimeError("LLVMTargetMachineEmitToMemoryBuffer failed")
    for name, handle in (
        ("DisposeMemoryBuffer", output),
        ("DisposePassBuilderOptions", options),
        ("ContextDispose", context),
    ):
        llvm.call(name, handle)


@cache
def _keep_freed_memory():
    """A fresh process returns its heap to the system after each of LLVM's compiles. The page faults that
    follow would slow the references, as they do not in a program that has run for a while.
    """
    ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 1 << 30)
    ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 32 << 20)


def compile_times(case, target, rounds):
    """The best wall-clock seconds of ours, llvmlite and libLLVM, taken in turn after one round to warm up."""
    text = reference_text(case)
    if text is None:
        return None
    _keep_freed_memory()
    optimize = needs_middle_end(case)
    jobs = (
        lambda: llvm2amd.compile(case.ir, target),
        lambda: with_llvmlite(text, target, optimize),
        lambda: with_libllvm(text, target, optimize),
    )
    samples = [[_seconds(job) for job in jobs] for _ in range(rounds + 1)]
    return tuple(map(min, zip(*samples[1:], strict=True)))


def _seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start
