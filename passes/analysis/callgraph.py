"""Orders and closures over `Function.callees`, which the pass "call-graph" fills in."""

from __future__ import annotations

from functools import lru_cache

from llvm2amd.ir import ops
from llvm2amd.ir.core import Function, Module, Value


def direct_callee(call: Value, module: Module) -> Function | None:
    """The function that a generic `call` names, or None if it calls through a pointer."""
    return module.functions.get(call.args[0].name) if call.args[0].op is ops.GLOBAL else None


def components(module: Module) -> list[list[Function]]:
    """The defined functions, those that can call each other together, and callees first."""
    functions = [function for function in module.functions.values() if function.blocks]
    if not any(function.callees for function in functions):
        return [[function] for function in functions]
    numbers = {function.name: number for number, function in enumerate(functions)}
    calls = tuple((numbers[name], numbers[each.name]) for each in functions for name in each.callees)
    return [[functions[number] for number in members] for members in _components(len(functions), calls)]


@lru_cache(maxsize=1)
def _components(count: int, calls: tuple[tuple[int, int], ...]) -> list[list[int]]:
    """Each call is a callee and its caller. Several passes ask about the same graph."""
    import networkx  # slower to import than most compiles take

    graph: networkx.DiGraph[int] = networkx.DiGraph()
    graph.add_nodes_from(range(count))
    graph.add_edges_from(calls)
    condensed = networkx.condensation(graph)
    members = {node: sorted(condensed.nodes[node]["members"]) for node in condensed}
    order = networkx.lexicographical_topological_sort(condensed, key=lambda node: members[node][0])
    return [members[node] for node in order]


def compile_order(module: Module) -> list[Function]:
    """The defined functions, each after its callees except within a cycle."""
    return [function for component in components(module) for function in component]


def reachable(function: Function, module: Module) -> list[Function]:
    """The function, then all that its calls may lead to."""
    found, seen = [function], {function.name}
    for caller in found:
        for name in caller.callees:
            if name not in seen:
                seen.add(name)
                found.append(module.functions[name])
    return found
