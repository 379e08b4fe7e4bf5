"""Delete each wait and nop from LLVM's builds of the corpus, one at a time, and see whether verify notices.

    python -m scripts.delete_waits [--sample N] [--only REGEX] [--show CAUSE]

A deletion that goes unnoticed is put down to a cause (tests/verifier/deletions.py), or counts as a miss.
"""

import argparse
import random
import re
from collections import Counter, defaultdict

from tests.verifier.builds import BUILDS
from tests.verifier.deletions import CAUGHT, MISSED, Deletions


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, help="delete at most this many from each build")
    parser.add_argument("--only", default="", help="a pattern for the builds, such as 'triton.*gfx950'")
    parser.add_argument(
        "--show", default=MISSED, help="a pattern for the outcomes whose deletions are listed"
    )
    arguments = parser.parse_args()
    outcomes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for build in (each for each in BUILDS if re.search(arguments.only, str(each))):
        deletions = Deletions(build)
        steps = deletions.candidates
        for step in random.Random(0).sample(steps, min(arguments.sample or len(steps), len(steps))):
            outcome = deletions.outcome(step)
            outcomes[outcome][build.column] += 1
            if re.search(arguments.show, outcome):
                print(f"{outcome}: {build}: {deletions.context(step)}", flush=True)
    _print_table(outcomes)
    return int(outcomes[MISSED].total() > outcomes[CAUGHT].total() / 99)


def _print_table(outcomes: dict[str, Counter[str]]) -> None:
    columns = sorted({column for counts in outcomes.values() for column in counts})
    print("| outcome |", " | ".join(columns), "| all |")
    for outcome, counts in sorted(outcomes.items(), key=lambda item: -item[1].total()):
        print(
            f"| {outcome} |", " | ".join(str(counts[column]) for column in columns), f"| {counts.total()} |"
        )


if __name__ == "__main__":
    raise SystemExit(main())
