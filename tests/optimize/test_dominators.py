"""The dominator tree, against networkx's."""

import random

import networkx

from llvm2amd.ir.cfg import link
from llvm2amd.ir.core import Block
from llvm2amd.passes.analysis.dominators import Dominators


def test_random_graphs():
    rng = random.Random(1)
    for _ in range(300):
        graph = networkx.DiGraph((rng.randrange(max(n - 3, 0), n), n) for n in range(1, 25))
        graph.add_edges_from((rng.randrange(25), rng.randrange(1, 25)) for _ in range(rng.randrange(12)))
        order = list(networkx.dfs_postorder_nodes(graph, 0))[::-1]
        graph = networkx.relabel_nodes(graph, {node: at for at, node in enumerate(order)})
        blocks = [Block("b") for _ in order]
        for index, block in enumerate(blocks):
            block.index = index
        for a, b in graph.edges:
            link(blocks[a], blocks[b])
        wanted = networkx.immediate_dominators(graph, 0)
        assert Dominators(blocks).parent[1:] == [wanted[node] for node in range(1, 25)]
