import argparse
import dataclasses
import json
from pathlib import Path

from lab import Lab
from lab.lab import BIN

from . import commands, copies, fleet, growth, logins, plays, transfers
from .chart import draw
from .race import Row, Work

WORKS = [work for module in (commands, logins, transfers, copies, plays, fleet, growth) for work in module.WORKS]


def choose(words: list[str]) -> list[Work]:
    """A whole name selects that work alone."""
    names = [work.name for work in WORKS]
    return [
        work
        for work in WORKS
        if not words or any(word == work.name or (word not in names and word in work.name) for word in words)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description="Times us and a peer in turn.")
    parser.add_argument("words", nargs="*", metavar="NAME", help="a work's name, or a part of some; all by default")
    parser.add_argument("--list", action="store_true", help="only print the names")
    parser.add_argument("--output", type=Path, default=BIN.parent, help="the folder for bench.json and bench.svg")
    options = parser.parse_args()
    works = choose(options.words)
    if not works:
        parser.error("no work has that in its name; see --list")
    if options.list:
        print(*(work.name for work in works), sep="\n")
        return
    rows: list[Row] = []
    print("| Work | Peer | Theirs | Ours | Ratio |\n|---|---|--:|--:|--:|")
    for work in works:
        with Lab() as lab:
            for row in work.rows(lab):
                costs = f"{row.theirs:,.1f} {row.unit} | {row.ours:,.1f} {row.unit}"
                print(f"| {row.work} | {row.peer} | {costs} | {row.ratio:.2f} |", flush=True)
                rows.append(row)
    figures = [{**dataclasses.asdict(row), "ratio": row.ratio} for row in rows]
    (options.output / "bench.json").write_text(json.dumps(figures, indent=1))
    (options.output / "bench.svg").write_text(draw([row for row in rows if row.is_charted]))
    print(f"\nAlso in {options.output}/bench.json and bench.svg")


main()
