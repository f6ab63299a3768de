"""Turns the output of `scripts/bench --json` into the tables and chart of docs/performance.md.

The tables go to the standard output. Runs on the same device pool their rounds, and must be from
the same processor or GPU.
"""

import argparse
import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import cuda_rows
from chart import chart
from cpu_rows import cpu_rows
from measure import Outcome
from row import OTHER_BUILD
from times import OURS, PEER, Times, format_ratio, format_time

ROWS = {"cpu": cpu_rows(is_check=False), "cuda": cuda_rows.ROWS}
HEADINGS = {"cpu": "CPU", "cuda": "GPU"}

Run = dict[str, Any]


class ReportError(Exception):
    """The runs cannot be reported."""


def read_run(path: Path) -> Run:
    try:
        run: Run = json.loads(path.read_text("utf-8"))
        known = {row.name: set(row.jobs) for row in ROWS[run["device"]]}
        for row in run["rows"]:
            if row["errors"]:
                raise ReportError(f"{path}: {row['name']} failed: {row['errors'][0]}")
            if {*row["seconds"], *row["skipped"]} - {OTHER_BUILD} != known.get(row["name"]):
                raise ReportError(f"{path}: {row['name']} lacks the times of its present sides")
    except OSError as error:
        raise ReportError(f"{path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        raise ReportError(f"{path}: it is not the output of scripts/bench --json") from None
    return run


def hardware_of(runs: list[Run]) -> str:
    names = sorted({run["hardware"] for run in runs})
    if len(names) > 1:
        raise ReportError(f"the runs are from different machines: {'; '.join(names)}")
    return str(names[0])


def pooled(device: str, runs: list[Run]) -> list[Outcome]:
    seconds: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        for result in run["rows"]:
            for label, rounds in result["seconds"].items():
                seconds[result["name"]][label] += rounds
    for name, sides in seconds.items():
        if len({len(rounds) for rounds in sides.values()}) > 1:
            raise ReportError(f"{name} has different sides in different runs")
    ours = {line for run in runs for line in run["software"] if line.startswith(OURS)}
    if len(ours) > 1:
        raise ReportError(f"the runs are of different libraries: {'; '.join(sorted(ours))}")
    rows = (row.as_run_by(ours) for row in ROWS[device] if row.name in seconds)
    return [Outcome(row, Times(seconds[row.name]), []) for row in rows]


def cells_of(outcome: Outcome) -> dict[str, str]:
    row, times = outcome.row, outcome.times
    low, ratio, high = map(format_ratio, times.quartiles(PEER))
    others = [label for label in times.rivals if label != PEER]
    return {
        "row": row.title.replace("*", r"\*"),
        OURS: format_time(times.median(OURS)),
        PEER: format_time(times.median(PEER)),
        "ratio": f"{ratio}x",
        "quartiles": f"{low} to {high}",
        "ratio beside others": "; ".join(f"{x} {format_ratio(times.ratio(x))}x" for x in others),
        "target": f"{row.target.text}: {outcome.verdict}" if row.target else "",
    }


def table(outcomes: list[Outcome]) -> str:
    """Columns that would be empty are left out."""
    rows = [cells_of(outcome) for outcome in outcomes]
    columns = [column for column in rows[0] if any(row[column] for row in rows)]
    rule = ["---:" if column in (OURS, PEER, "ratio", "quartiles") else "---" for column in columns]
    lines = [columns, rule, *([row[column] for column in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def is_size(outcome: Outcome) -> bool:
    return outcome.row.name.startswith("size_")


def report(runs: list[Run]) -> tuple[str, str]:
    """The Markdown, and the SVG."""
    parts, panels = [], {}
    for device, heading in HEADINGS.items():
        if not (chosen := [run for run in runs if run["device"] == device]):
            continue
        hardware, outcomes = hardware_of(chosen), pooled(device, chosen)
        software = dict.fromkeys(line for run in chosen for line in run["software"])
        main = [outcome for outcome in outcomes if not is_size(outcome)]
        sizes = [outcome for outcome in outcomes if is_size(outcome)]
        parts += [f"## {heading}", f"{'; '.join([hardware, *software])}."]
        parts += [table(each) for each in (main, sizes) if each]
        if main:
            panels[hardware] = main
    return "\n\n".join(parts), chart(panels)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/report.py", description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN.json")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the chart there")
    arguments = parser.parse_args()
    try:
        markdown, svg = report([read_run(path) for path in arguments.runs])
        if arguments.chart:
            arguments.chart.write_text(svg, "utf-8")
    except (ReportError, OSError) as error:
        sys.exit(f"bench/report.py: {error}")
    print(markdown)


if __name__ == "__main__":
    main()
