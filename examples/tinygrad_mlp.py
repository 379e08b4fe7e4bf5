"""Train a small tinygrad network with llvm2amd's code, on the emulator.

python examples/tinygrad_mlp.py
"""

import numpy as np
from tinygrad import Context, Tensor, TinyJit, nn

from llvm2amd.frontends.tinygrad import emulate

INPUTS = [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]
XOR = [[0.0], [1.0], [1.0], [0.0]]


def main():
    emulate("gfx1201")  # With an AMD GPU, call install() instead.
    rng = np.random.default_rng(0)
    hidden, output = (Tensor(rng.normal(size=shape).astype("f4")) for shape in [(2, 8), (8, 1)])
    optimizer = nn.optim.SGD([hidden, output], lr=0.1, momentum=0.7)
    x, y = Tensor(INPUTS).realize(), Tensor(XOR).realize()

    @TinyJit
    def step():
        optimizer.zero_grad()
        loss = ((x @ hidden).tanh() @ output - y).square().mean()
        loss.backward()
        return loss.realize(*optimizer.schedule_step())

    with Context(TRAINING=1):
        losses = [step().item() for _ in range(8)]
    assert losses[-1] < losses[0] * 0.6
    print(f"the loss fell from {losses[0]:.3f} to {losses[-1]:.3f}")


if __name__ == "__main__":
    main()
