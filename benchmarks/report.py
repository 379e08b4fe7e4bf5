"""Tables and the plot."""

from itertools import groupby
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.quality import Quality

RATIOS = {
    "instructions": "instructions",
    "cycles": "model cycles",
    "vgprs": "VGPRs",
    "code_bytes": "code size",
}


class Row(NamedTuple):
    case: str
    target: str
    ours: Quality
    llvm: Quality
    max_waves: int
    seconds: tuple | None  # ours, llvmlite and libLLVM

    def ratio(self, field):
        return max(getattr(self.ours, field), 1) / max(getattr(self.llvm, field), 1)


HEADER = (
    f"{'case (ours/LLVM)':34}{'instructions':>18}{'model cycles':>18}{'VGPRs':>9}{'waves':>7}"
    f"{'scratch':>10}{'code bytes':>14}  ms: ours/llvmlite/libLLVM"
)


def format_row(row):
    widths = (18, 18, 9, 7, 10, 14)
    cells = (f"{a}/{b}".rjust(width) for a, b, width in zip(row.ours, row.llvm, widths, strict=True))
    times = "/".join(f"{seconds * 1000:.1f}" for seconds in row.seconds or ())
    return f"{row.case:34}{''.join(cells)}  {times}"


def _ratios(rows):
    """By heading, each row's ratio of ours to LLVM's, with its case."""
    columns = {title: [(row.ratio(field), row.case) for row in rows] for field, title in RATIOS.items()}
    for index, title in enumerate(("time vs llvmlite", "time vs libLLVM"), 1):
        columns[title] = [(row.seconds[0] / row.seconds[index], row.case) for row in rows if row.seconds]
    return {title: column for title, column in columns.items() if column}


def format_summary(rows):
    """Geometric means with the worst case in brackets, by front end and over all of one target's rows."""
    titles = list(_ratios(rows))
    lines = [f"{'':12}" + "".join(f"{title:>18}" for title in titles)]
    families = [(name, list(group)) for name, group in groupby(rows, lambda row: row.case.partition("/")[0])]
    # LLVM's back end obeys `optnone` and ours does not, so those cases flatter us.
    optimized = [row for row in rows if not row.case.endswith("_O0")]
    for name, group in (*families, ("all", rows), ("all but _O0", optimized or rows)):
        columns = _ratios(group)
        cells = (
            f"{geometric_mean(r for r, _ in columns[title]):.2f} ({max(columns[title])[0]:.2f})"
            if title in columns
            else "-"
            for title in titles
        )
        lines.append(f"{name:12}" + "".join(cell.rjust(18) for cell in cells))
    lines += [f"worst {title}: {max(column)[1]}" for title, column in _ratios(rows).items()]
    if timed := [row.seconds for row in rows if row.seconds]:
        means = "/".join(f"{geometric_mean(column) * 1000:.1f}" for column in zip(*timed, strict=True))
        lines.append(f"ms of ours/llvmlite/libLLVM, over {len(timed)} cases: {means}")
    lower = [row.case for row in rows if row.ours.occupancy < row.llvm.occupancy]
    limited = [row for row in rows if row.llvm.occupancy < row.max_waves]
    higher = sum(row.ours.occupancy > row.llvm.occupancy for row in limited)
    lines.append(
        f"occupancy: at least equal on {len(rows) - len(lower)} of {len(rows)}; "
        f"lower on {', '.join(lower) or 'none'}"
    )
    lines.append(f"occupancy: higher on {higher} of the {len(limited)} that LLVM leaves below the maximum")
    for row in rows:
        if row.ours.scratch or row.llvm.scratch:
            lines.append(f"scratch: {row.case} {row.ours.scratch}/{row.llvm.scratch}")
    return "\n".join(lines)


def plot(rows_by_target, path):
    from matplotlib.figure import Figure

    measured = _ratios([row for rows in rows_by_target.values() for row in rows])
    titles = [title for title in ("instructions", "model cycles", "time vs llvmlite") if title in measured]
    figure = Figure(figsize=(3.6 * len(titles), 3.2), layout="constrained")
    for axes, title in zip(
        figure.subplots(1, len(titles), sharey=True, squeeze=False)[0], titles, strict=True
    ):
        for target, rows in rows_by_target.items():
            ratios = sorted(ratio for ratio, _ in _ratios(rows).get(title, ()))
            axes.plot([100 * (rank + 0.5) / len(ratios) for rank in range(len(ratios))], ratios, label=target)
        axes.axhline(1, color="black", linewidth=0.8)
        axes.set(title=title, xlabel="cases, best to worst (%)", ylim=(0, 2))
    figure.axes[0].set_ylabel("llvm2amd / LLVM (lower is better)")
    figure.axes[0].legend()
    figure.savefig(path, dpi=90)
