"""Runs real kernels as llvm2amd and as LLVM compile them. docs/performance.md gives the method."""

import argparse
import re
import sys
from pathlib import Path

from benchmarks.suite import baseline, measure, report
from benchmarks.suite.case import TARGETS
from benchmarks.suite.catalog import CASES
from benchmarks.suite.tools import ToolError


def _parser():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.suite", description=__doc__)
    add = parser.add_argument
    add("--targets", default="gfx942,gfx950,gfx1201", help=f"any of {','.join(TARGETS)}")
    add("-k", default="", metavar="REGEX", help="only the kernels with this in their names")
    add("--matrix", action="store_true", help="only the kernels with matrix loops")
    add("--list", action="store_true", help="only print the names")
    add("--save", type=Path, metavar="FOLDER", help="only write each kernel's IR and the peer's build there")
    add("--report", type=Path, metavar="FILE", help="write the summary there, as Markdown")
    add("--retime", action="store_true", help="time both sides in turns, for figures to be published")
    add("--record-baseline", action="store_true", help="only rewrite the figures that CI checks")
    return parser


def _save(case, target, folder):
    job, stem = case.job(target), folder / f"{case.name.replace('/', '.')}.{target}"
    folder.mkdir(parents=True, exist_ok=True)
    Path(f"{stem}.ll").write_text(job.ir, encoding="utf-8")
    Path(f"{stem}.peer.hsaco").write_bytes(job.peer)
    print(f"{stem}.ll: block {job.block}, {job.dynamic_lds} bytes of dynamic LDS", flush=True)


def _chosen(parser, arguments):
    targets = dict.fromkeys(arguments.targets.split(","))
    if unknown := [target for target in targets if target not in TARGETS]:
        parser.error(f"the suite has no target {unknown[0]!r}; it has {', '.join(TARGETS)}")
    try:
        pattern = re.compile(arguments.k)
    except re.error as error:
        parser.error(f"-k is not a regular expression: {error}")
    cases = [case for case in CASES if pattern.search(case.name) and (case.matrix or not arguments.matrix)]
    builds = [(case, target) for target in targets for case in cases if target in case.targets]
    return builds or parser.error("no kernel matches; --list gives their names")


def main(argv=None):
    """Returns 1 if a build was refused or wrong."""
    parser = _parser()
    arguments = parser.parse_args(argv)
    builds = _chosen(parser, arguments)
    if arguments.record_baseline:
        baseline.record()
    elif arguments.list:
        print(*dict.fromkeys(case.name for case, _ in builds), sep="\n")
    elif arguments.save:
        for case, target in builds:
            _save(case, target, arguments.save)
    else:
        return _run(builds, arguments.report, arguments.retime)
    return 0


def _run(builds, path, retime):
    rows = []
    for case, target in builds:
        if not rows or rows[-1].target != target:
            print(f"\n{target}\n{report.HEADER}")
        rows.append(measure.compare(case, target, retime))
        print(report.format_row(rows[-1]), flush=True)
    text = report.summary(rows)
    print(f"\n{text}")
    if path:
        path.write_text(text + "\n", encoding="utf-8")
    return int(any(row.ours is None for row in rows))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ToolError as error:
        sys.exit(f"cannot build the suite: {error}")
