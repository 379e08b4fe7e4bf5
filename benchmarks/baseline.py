"""The recorded figures that CI holds each kernel to."""

import csv
from pathlib import Path

PATH = Path(__file__).with_name("baseline.csv")
COLUMNS = ("case", "target", "instructions", "occupancy", "scratch")


def read():
    with PATH.open(newline="", encoding="utf-8") as file:
        return {(case, target): tuple(map(int, rest)) for case, target, *rest in list(csv.reader(file))[1:]}


def write(figures):
    with PATH.open("w", newline="", encoding="utf-8") as file:
        rows = ((*key, *recorded(quality)) for key, quality in sorted(figures.items()))
        csv.writer(file, lineterminator="\n").writerows([COLUMNS, *rows])


def recorded(quality):
    return quality.instructions, quality.occupancy, quality.scratch


def regressions(quality, before):
    """What has got worse, in words."""
    now = recorded(quality)
    worse = (now[0] > before[0], now[1] < before[1], now[2] > before[2])
    changes = zip(COLUMNS[2:], before, now, worse, strict=True)
    return [f"{name} went from {old} to {new}" for name, old, new, bad in changes if bad]
