"""The passes on generic IR, in running order.

Those that the attributor or the LDS layout must follow run on the whole module, a function at a time.
"""

from __future__ import annotations

from llvm2amd.passes.analysis.work import check_work
from llvm2amd.passes.generic import (
    address_spaces,
    assembly_m0,
    atomics,
    attributor,
    buffers,
    byval,
    byval_on_stack,
    call_graph,
    clusters,
    fp128,
    frame,
    hold_lanes,
    imports,
    inputs,
    kernel_arguments,
    large_results,
    launch,
    lds,
    linkable,
    linkage,
    masked_memory,
    memory_facts,
    memory_intrinsics,
    named_barriers,
    promote,
    register_limits,
    rounding,
    stack_sharing,
    switches,
    tile_remainders,
    whole_wave,
)
from llvm2amd.passes.generic.index import each_function, operations
from llvm2amd.passes.manager import Pass

PASSES = (
    Pass("whole-wave", whole_wave.run, "module", before={"call-graph": "it adds functions"}),
    Pass("launch", launch.run, "module", preserves=(operations,)),
    Pass("linkage", linkage.run, "module", before={"call-graph": "a call to another object is indirect"}),
    Pass(
        "call-graph",
        call_graph.run,
        "module",
        after={"launch": "callees take their kernels' workgroup sizes"},
        preserves=(operations,),
    ),
    Pass("check-work", check_work, "module", after={"call-graph": "what nothing calls is not compiled"}),
    Pass(
        "register-limits",
        register_limits.run,
        "module",
        after={"call-graph": "a limit binds the callees too"},
        preserves=(operations,),
    ),
    Pass("imports", imports.run, "module", after={"call-graph": "an unused declaration needs no address"}),
    Pass("clusters", clusters.run, "module", after={"call-graph": "a callee is in its kernel's cluster"}),
    Pass(
        "named-barriers",
        named_barriers.run,
        "module",
        after={"call-graph": "a kernel counts its callees' barriers"},
    ),
    Pass(
        "byval-on-stack",
        each_function(byval_on_stack.run),
        "module",
        after={"call-graph": "a call takes byval from its callee's parameters"},
        before={"byval": "that pass would pass a pointer"},
    ),
    Pass(
        "byval",
        each_function(byval.run),
        "module",
        after={"call-graph": "a call takes byval from its callee's parameters"},
    ),
    Pass(
        "large-results",
        each_function(large_results.run),
        "module",
        after={
            "call-graph": "it matches arguments with parameters by position",
            "byval": "so does byval, and this pass adds one",
        },
    ),
    Pass(
        "memory-intrinsics",
        each_function(memory_intrinsics.run),
        "module",
        after={"byval": "a byval argument is copied by a memcpy"},
    ),
    Pass("fp128", each_function(fp128.run), "module", after={"call-graph": "unused code is not refused"}),
    Pass(
        "rounding",
        each_function(rounding.run),
        "module",
        after={"fp128": "it knows only the hardware's formats"},
        before={"memory-facts": "it adds instructions that have effects"},
    ),
    Pass(
        "buffers",
        each_function(buffers.run),
        "module",
        before={"memory-facts": "each piece is an access", "assembly-m0": "it rewrites loads to LDS"},
    ),
    Pass("assembly-m0", each_function(assembly_m0.run), "module"),
    Pass("masked-memory", each_function(masked_memory.run), "module"),
    Pass(
        "promote-allocas",
        each_function(promote.run),
        "module",
        after={
            "memory-intrinsics": "an address given to memcpy would count as escaping",
            "masked-memory": "so would one given to a masked access",
            "large-results": "it makes stack objects",
            "assembly-m0": "it keeps M0 in a stack slot",
        },
    ),
    Pass(
        "address-spaces",
        each_function(address_spaces.run),
        "module",
        after={"promote-allocas": "a pointer kept on the stack cannot be followed"},
    ),
    Pass(
        "share-stack",
        each_function(stack_sharing.run),
        "module",
        after={
            "promote-allocas": "an object that could be in registers must not join one that cannot",
            "address-spaces": "what is still a flat access then loses its alias scopes",
        },
    ),
    Pass(
        "inputs",
        each_function(inputs.run),
        "module",
        after={
            "call-graph": "a callee's ids are bounded by its callers' workgroup sizes",
            "clusters": "in a cluster, the inputs are the cluster's ids",
        },
    ),
    Pass(
        "memory-facts",
        each_function(memory_facts.run),
        "module",
        after={
            "address-spaces": "only a load known to be global can be scalar",
            "share-stack": "objects that share their memory must have one root",
        },
        preserves=(operations,),
    ),
    Pass(
        "atomics",
        each_function(atomics.run),
        "module",
        after={
            "address-spaces": "the address space decides which atomics the hardware has",
            "memory-facts": "the load that starts a compare-and-swap loop is not invariant",
        },
    ),
    Pass(
        "check-linkable",
        linkable.run,
        "module",
        after={"register-limits": "another object cannot keep to a limit"},
        before={"lds-layout": "it looks for LDS variables"},
    ),
    Pass(
        "lds-layout",
        lds.run,
        "module",
        after={
            "call-graph": "a kernel makes room for its callees' variables",
            "memory-facts": "an address no longer says which variable it is in",
            "named-barriers": "they take no room",
        },
    ),
    Pass(
        "attributor",
        attributor.run,
        "module",
        new_form="functions whose inputs are fixed",
        after={
            "atomics": "a flat atomic may test its pointer against an aperture",
            "inputs": "it collects the input operations",
            "address-spaces": "a cast that has gone needs no flat scratch",
            "lds-layout": "dynamic LDS may need an input",
        },
        preserves=(operations,),
    ),
    Pass(
        "kernel-arguments",
        each_function(kernel_arguments.run),
        "module",
        after={
            "attributor": "the inputs decide the hidden arguments and the room for preloading",
            "memory-facts": "it reads noalias from the parameters",
        },
    ),
    Pass("tile-remainders", tile_remainders.run, "generic", min_level=2),
    Pass("hold-lanes", hold_lanes.run, "generic"),
    Pass("frame-layout", frame.run, "generic"),
    Pass("switches", switches.run, "generic"),
)
