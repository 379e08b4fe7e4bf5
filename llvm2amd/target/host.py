"""The AMD GPUs in this machine, as the Linux driver lists them. This needs no ROCm."""

from __future__ import annotations

import re
from pathlib import Path

TOPOLOGY = Path("/sys/class/kfd/kfd/topology/nodes")


def installed_processors() -> list[str]:
    """Names such as `gfx942`, in the driver's order."""
    names = []
    for path in sorted(TOPOLOGY.glob("*/properties"), key=lambda path: path.parent.name.zfill(8)):
        try:
            match = re.search(r"^gfx_target_version (\d+)", path.read_text(), re.MULTILINE)
        except OSError:  # a container hides the GPUs that it was not given
            continue
        if match and (version := int(match[1])):  # 90402 is gfx942, and 0 a CPU
            names.append(f"gfx{version // 10000}{version // 100 % 100}{version % 100:x}")
    return names
