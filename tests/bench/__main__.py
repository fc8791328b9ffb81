import argparse
import dataclasses
import json
from pathlib import Path

from lab import Lab

from .chart import draw
from .fast import fast
from .growth import growth
from .logins import logins
from .race import BESIDE_OPENSSH, Row
from .works import bulk, commands, delegation, files, plays, scale

GROUPS = {group.__name__: group for group in (commands, logins, files, bulk, delegation, plays, scale, fast, growth)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description="Runs us and a warm ControlMaster in turn.")
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}; all by default")
    parser.add_argument("--output", type=Path, help="the folder for bench.json and bench.svg; the build's by default")
    options = parser.parse_args()
    rows: list[Row] = []
    for name in options.groups or GROUPS:
        with Lab() as lab:
            server = lab.key_host("near", LogLevel="INFO")
            lab.key_host("other", LogLevel="INFO")
            lab.relay(server, "far", round_trip=0.05)
            for row in GROUPS[name](lab, server):
                if not rows or rows[-1].headings != row.headings:
                    print(f"\n| Work | {' | '.join(row.headings)} | Ratio | Goal |\n|---|--:|--:|--:|--:|")
                goal = "" if row.goal is None else f"{row.goal}{', missed' if row.ratio > row.goal else ''}"
                costs = f"{row.baseline:,.1f} {row.unit} | {row.ours:,.1f} {row.unit}"
                print(f"| {row.work} | {costs} | {row.ratio:.2f} | {goal} |", flush=True)
                rows.append(row)
    folder = options.output or lab.bin.parent
    (folder / "bench.json").write_text(
        json.dumps([{**dataclasses.asdict(row), "ratio": row.ratio} for row in rows], indent=1)
    )
    (folder / "bench.svg").write_text(draw([row for row in rows if row.headings == BESIDE_OPENSSH]))
    print(f"\nAlso in {folder}/bench.json and bench.svg")


main()
