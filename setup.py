"""Compiles the back end's busiest modules with mypyc. Everything else about the package is in pyproject.toml.

The install is pure Python if it is editable, if there is no C compiler, or if LLVM2AMD_PURE_PYTHON is set.
"""

import ast
import contextlib
import os
import re
import shutil
import sysconfig
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

# What an ordinary compile runs. The rest would make the build longer, and gain little.
# A class in one of these modules can have subclasses only in these modules. Mark none `acyclic`: mypyc 2.5
# then corrupts memory when it frees a long chain of objects. Their functions must not rebind a global name.
COMPILED = {
    "": "location",
    "codeobject": "descriptor elf metadata placement relocatable sections symbols",
    "ir": "bits builder cfg core layout machine memory op ops physical sweep types",
    "ir/intrinsics": "row",
    "ir/reader": "attributes calls constants debug_info function function_attributes instructions memory "
    "module scope syntax",
    "isa": "bitfields constants encoder encoding fields instruction operands printer registers rules "
    "sizes tables",
    "llvm": "lexical limits",
    "passes": "convention manager program",
    "passes/allocate": "allocator assign attempt coalesce next_use parity ranges remake spill split "
    "timeline variables",
    "passes/analysis": "budget callgraph dominators known_bits live_set liveness loops mobility resources "
    "routes work",
    "passes/banks": "choice legalize operands pieces",
    "passes/emit": "clearing frame instructions",
    "passes/generic": "attributor buffers builder byval call_graph hold_lanes index inputs kernel_arguments "
    "kernel_layout large_results launch lds memory_facts promote provenance register_limits rounding ssa "
    "tile_remainders whole_wave",
    "passes/lower": "bounds builder calls floats formats integers memory packing pointers vectors walk words",
    "passes/machine": "dead_code dpp gather sdwa skips",
    "passes/optimize": "addresses arguments branches buffer_offsets bytewise carries constant_pool counters "
    "dead_code diamonds equal_counters full_waves fuse half_stores indexing joins linear masks merge motion "
    "normalize pairing recurrences rewriter rows scaled_counters simplify splice strides sums transposing "
    "uniformity wave_atomics wide_bounds wrapping",
    "passes/optimize/fusions": "accesses dots floats integers multiplies narrowing operands packed",
    "passes/optimize/rules": "arithmetic conditions demanded exponentials induction nans shuffles wide",
    "passes/physical": "alu_waits branches clauses constant_pairs counters delays dual_issue effects encode "
    "flow hazard_table hazards m0 mask_rotation memory_model shrink tidy waits workarounds",
    "passes/schedule": "clock demands graph headroom hints interleave latency memory_order pressure rotation "
    "sinking",
    "passes/select": "arithmetic booleans buffers calls control driver in_parts inputs lane_loops matrix "
    "memory operands selector",
    "target": "abi occupancy",
}
_CONSTANT = re.compile(r"_?[A-Z][A-Z0-9_]+")
# Each group is used if the C compiler takes it.
_TUNING = (
    ("-w",),  # looking for warnings in a long file takes nearly as long as compiling it
    ("-fno-plt",),
    ("-finline-functions",),  # most of what -O2 would gain, which takes half as long again to build
    ("-freorder-blocks-and-partition", "-freorder-blocks-algorithm=stc", "-freorder-functions"),
)
# A small compile mostly waits for its own machine code to come from memory, and nearly half of that handles
# errors and huge integers. The C compiler moves such paths out of the way once it knows that they are rare.
_PRELUDE = """#include <CPy.h>
#ifdef __GNUC__
#define RARE(name) __attribute__((cold)) __typeof__(name) name;
RARE(CPyError_OutOfMemory) RARE(CPy_AddTraceback) RARE(CPy_AttributeError) RARE(CPy_TypeError)
RARE(CPy_TypeErrorTraceback) RARE(PyErr_SetString) RARE(CPyTagged_IncRef) RARE(CPyTagged_DecRef)
RARE(CPyTagged_XDecRef) RARE(CPyTagged_Add_) RARE(CPyTagged_Subtract_) RARE(CPyTagged_IsLt_)
RARE(CPyTagged_IsEq_)
#define KEPT(lookup) ({ static PyObject *kept; if (unlikely(!kept)) kept = lookup; Py_XNewRef(kept); })
#else
#define KEPT(lookup) lookup
#endif
"""
# The three statements in which mypyc takes a namespace, takes a name, and finds the one in the other.
_LOOKUP = re.compile(
    r"(= (?:CPyStatic_\w+___globals|CPyImport_GetModuleCache\(&CPyModule_builtins\));\n"
    r" +\w+ = CPyStatics\[.*\n"
    r" +\w+ = )((?:CPyDict_GetItem|CPyObject_GetAttr)\(.*\));"
)
_FUTURE = "from __future__ import annotations"
# The build sees none of the other packages, and checks the types of the rest of ours only as it needs them.
MYPY = ["--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent"]


class CompileC(build_ext):
    def build_extensions(self):
        """setuptools compiles the files of one extension in turn, and one extension has nearly all."""
        compile_all = self.compiler.compile
        with ThreadPoolExecutor(os.cpu_count()) as pool:

            def compile_each(sources, **options):
                parts = pool.map(lambda source: compile_all([source], **options), sources)
                return [name for part in parts for name in part]

            self.compiler.compile, self.parallel = compile_each, True
            super().build_extensions()


class CompileBackEnd(build_ext):
    def run(self):
        self.extensions = []
        if self.editable_mode:
            return
        self.run_command("build_py")  # mypyc needs the packages where they are once installed
        installed, scratch = Path(self.build_lib).resolve(), Path(self.build_temp).resolve()
        scratch.mkdir(parents=True, exist_ok=True)
        probe = scratch / "probe.c"
        probe.write_text("#include <Python.h>\nvoid PyInit_probe(void) {}\n")
        try:
            self._build([Extension("probe", [str(probe)])], scratch, scratch)  # before mypyc's long work
            flags = [flag for group in _TUNING if self._takes(group, probe) for flag in group]
            _copy_with_finals(installed / "llvm2amd", scratch / "source" / "llvm2amd")
            with contextlib.chdir(scratch / "source"):
                library, *shims = _translate(scratch)
                library.sources = _joined_by_folder(library.sources, scratch)
                library.extra_compile_args = [*library.extra_compile_args, *flags]
                self._build([library, *shims], installed, scratch)
        except (CCompilerError, ExecError, PlatformError) as error:
            print(f"installing llvm2amd as pure Python, since the C compiler failed: {error}")
            for path in list(installed.rglob(f"*{sysconfig.get_config_var('EXT_SUFFIX')}")):
                path.unlink()

    def _takes(self, flags, probe):
        extension = Extension("probe", [str(probe)], extra_compile_args=["-Werror", *flags])
        try:
            self._build([extension], probe.parent, probe.parent)
        except CCompilerError:
            return False
        return True

    def _build(self, extensions, destination, scratch):
        self.distribution.ext_modules = extensions
        command = CompileC(self.distribution)
        command.force = True
        command.build_lib, command.build_temp = str(destination), str(scratch)
        command.include_dirs = [str(scratch / "llvm2amd")]  # where mypyc puts the group's headers
        command.ensure_finalized()
        command.run()


def _copy_with_finals(package, destination):
    shutil.copytree(package, destination, dirs_exist_ok=True)
    for path in destination.rglob("*.py"):
        # mypyc turns a zip into a plain loop only if it has no keyword.
        path.write_bytes(_with_finals(path.read_bytes()).replace(b", strict=False)", b")"))


def _with_finals(source):
    """Declare each constant `Final`, or mypyc would look it up by name at every use. No line moves."""
    module, lines = ast.parse(source), source.splitlines()
    names = (node for node in ast.walk(module) if isinstance(node, ast.Name))
    stores = Counter(name.id for name in names if isinstance(name.ctx, ast.Store))

    def is_constant(node):
        return isinstance(node, ast.Name) and _CONSTANT.fullmatch(node.id) and stores[node.id] == 1

    def insert(row, column, text):
        lines[row - 1] = lines[row - 1][:column] + text.encode() + lines[row - 1][column:]

    for statement in module.body if _FUTURE.encode() in source else ():
        match statement:
            case ast.Assign(targets=[name]) if is_constant(name):
                insert(name.lineno, name.end_col_offset, ": Final")
            case ast.AnnAssign(target=name, annotation=kind) if is_constant(name) and statement.value:
                insert(kind.end_lineno, kind.end_col_offset, "]")
                insert(kind.lineno, kind.col_offset, "Final[")
            case ast.Assign(targets=[ast.Tuple(elts=names)]) if all(map(is_constant, names)):
                finals = "".join(f"; {name.id}: Final = {name.id}_" for name in names)
                insert(statement.end_lineno, statement.end_col_offset, finals)
                for name in reversed(names):
                    insert(name.lineno, name.end_col_offset, "_")
    return b"\n".join(lines).replace(_FUTURE.encode(), f"{_FUTURE}; from typing import Final".encode(), 1)


def _translate(scratch):
    from mypyc.build import mypycify

    files = [
        str(Path("llvm2amd", folder, f"{name}.py"))
        for folder in COMPILED
        for name in COMPILED[folder].split()
    ]
    return mypycify(
        [*MYPY, "--cache-dir", os.devnull, *files],
        opt_level="1",
        debug_level="0",
        multi_file=True,
        group_name="llvm2amd.back_end",
        target_dir=str(scratch),
    )


def _joined_by_folder(sources, scratch):
    """One file of C for the modules of each folder, so that the large headers are read fewer times."""
    folders, others = defaultdict(lambda: [_PRELUDE]), []
    for source in sources:
        folder, is_module, _ = Path(source).name.rpartition("___")
        if is_module:
            folders[folder].append(_with_kept_names(Path(source).read_text(encoding="utf-8")))
        else:
            others.append(source)
    for folder, parts in folders.items():
        (scratch / f"{folder}.c").write_text("".join(parts), encoding="utf-8")
    return [*(str(scratch / f"{folder}.c") for folder in folders), *others]


def _with_kept_names(code):
    """Have functions look up a built-in or a name of their module only once."""
    functions, *top_level = code.partition("_____top_level__(void) {")
    return "".join([_LOOKUP.sub(r"\1KEPT(\2);", functions), *top_level])


if os.environ.get("LLVM2AMD_PURE_PYTHON"):
    setup()
else:  # the extension stands for those that mypyc will make
    setup(ext_modules=[Extension("llvm2amd.back_end__mypyc", [])], cmdclass={"build_ext": CompileBackEnd})
