"""Forward dataflow: each block is rewritten once, for all the paths that reach it."""

import random
from operator import or_

import networkx

from llvm2amd.passes.physical.flow import rewrite_forward, successors
from tests.physical.support import context_for, parse


def test_each_block_is_rewritten_for_every_block_that_can_run_before_it():
    rng, context = random.Random(1), context_for("gfx942")
    for _ in range(200):
        ends = [f"{rng.choice(('s_branch', 's_cbranch_scc1'))} b{rng.randrange(n // 2, 8)}" for n in range(7)]
        blocks = (f"b{n}:\ns_nop {n}\n{end}" for n, end in enumerate([*ends, "s_endpgm"]))
        code = parse("\n".join(blocks), context)
        graph = networkx.DiGraph(dict(enumerate(successors(code))))
        numbers = {block.insts[0]: index for index, block in enumerate(code.blocks) if block.insts}
        original = [list(block.insts) for block in code.blocks]

        def walk(insts, before, numbers=numbers):
            return ([*insts, before], before | {numbers[insts[0]]}) if insts else (insts, before)

        rewrite_forward(code, frozenset(), walk, or_)
        reached = graph.subgraph({0} | networkx.descendants(graph, 0))
        for index in set(numbers.values()).intersection(reached):
            preds = set(reached.predecessors(index))
            earlier = preds.union(*(networkx.ancestors(reached, pred) for pred in preds))
            assert code.blocks[index].insts == [*original[index], earlier.intersection(numbers.values())]
