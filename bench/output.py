"""What a run prints: a table that grows by the row, or JSON."""

import platform
import re
from pathlib import Path
from typing import Any

from measure import Outcome
from times import OURS, format_ratio, format_time

LINE = "{:<28}{:>11}  {:<21}{:>9}{:>8}  {:<15}{}"
HEADING = LINE.format("row", OURS, "beside", "time", "ratio", "quartiles", "target")


def processor_name() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    fields = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)$", cpuinfo, re.MULTILINE))
    if len(fields) < 3:
        return platform.machine()
    return "{model name} (family {cpu family}, model {model})".format_map(fields)


def describe_setting(device: str, descriptions: list[str]) -> dict[str, Any]:
    """A worker's description is its software, and then perhaps " on " and its GPU."""
    parts = [description.partition(" on ") for description in descriptions]
    gpus = [gpu for _, _, gpu in parts if gpu]
    software = [name for name, _, _ in parts]
    return {
        "device": device,
        "hardware": ", with ".join([*gpus, processor_name()]),
        "software": software,
    }


def table_lines(outcome: Outcome) -> list[str]:
    """A line for each rival, and one for each error and each side that is skipped."""
    row, times = outcome.row, outcome.times
    lines = [f"FAILED: {row.name}: {error}" for error in outcome.errors]
    skips = [f"skipped: {row.name} beside {x}, which is not installed" for x in outcome.skipped]
    if not times.seconds:
        return (lines or [f"agrees: {row.title}"]) + skips

    name, ours = row.name, format_time(times.median(OURS))
    verdict = f"{outcome.verdict}: {row.target.text}" if row.target else outcome.verdict
    if not times.rivals:
        lines.append(LINE.format(name, ours, *[""] * 5).rstrip())
    for label in times.rivals:
        low, ratio, high = map(format_ratio, times.quartiles(label))
        cells = label, format_time(times.median(label)), f"{ratio}x", f"{low} to {high}"
        lines.append(LINE.format(name, ours, *cells, verdict).rstrip())
        name = ours = verdict = ""
    return lines + skips


def as_json(outcome: Outcome) -> dict[str, Any]:
    row, times = outcome.row, outcome.times
    return {
        "name": row.name,
        "title": row.title,
        "target": row.target.text if row.target else None,
        "verdict": outcome.verdict or None,
        "errors": outcome.errors,
        "skipped": outcome.skipped,
        "quartiles": {label: times.quartiles(label) for label in times.rivals},
        "seconds": times.seconds,
    }
