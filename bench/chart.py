"""Draws each row's ratio to libtorch as a bar on a logarithmic scale, in SVG."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from html import escape

from measure import Outcome
from times import PEER, format_ratio

WIDTH, PLOT_LEFT, PLOT_RIGHT, RATIO_RIGHT = 900, 400, 830, 885
LINE, MARGIN = 19, 16
FASTER, SLOWER, INK, GRID = "#2a7ab9", "#d9822b", "#24292f", "#d8dee4"


@dataclass(frozen=True)
class Scale:
    """Its ends are powers of two."""

    low: int
    high: int

    def x(self, ratio: float) -> float:
        share = (math.log2(ratio) - self.low) / (self.high - self.low)
        return round(PLOT_LEFT + share * (PLOT_RIGHT - PLOT_LEFT), 1)


def limit_ratio(outcome: Outcome) -> float | None:
    """Where the bar would end if libdispatch were as fast as the row's limit."""
    limits = (label for label, job in outcome.row.jobs.items() if job.side == "limits")
    return next((outcome.times.ratio(PEER, over=label) for label in limits), None)


def scale_for(outcomes: list[Outcome]) -> Scale:
    ratios = [ratio for outcome in outcomes for ratio in outcome.times.quartiles(PEER)]
    ratios += [1, 2, *filter(None, map(limit_ratio, outcomes))]
    return Scale(math.floor(math.log2(min(ratios))), math.ceil(math.log2(max(ratios))))


def text(x: float, y: float, words: str, anchor: str = "start", weight: str = "normal") -> str:
    style = f'text-anchor="{anchor}" font-weight="{weight}"'
    return f'<text x="{x}" y="{y + 4}" {style}>{escape(words)}</text>'


def line(x1: float, y1: float, x2: float, y2: float, colour: str = INK) -> str:
    return f'<path d="M{x1} {y1}L{x2} {y2}" stroke="{colour}"/>'


def bar(x1: float, x2: float, y: float) -> str:
    colour = FASTER if x2 >= x1 else SLOWER
    return f'<path d="M{x1} {y}H{x2}" stroke="{colour}" stroke-width="11"/>'


def diamond(x: float, y: float) -> str:
    return f'<path d="M{x} {y - 5}l5 5l-5 5l-5 -5z" fill="white" stroke="{INK}"/>'


def heading(y: int) -> Iterator[str]:
    yield text(MARGIN, y, f"Times as fast as {PEER}", weight="bold")
    yield from (bar(400, 420, y), text(426, y, "median"))
    yield from (line(500, y, 520, y), text(526, y, "quartiles"))
    yield from (diamond(615, y), text(626, y, "the limit, such as a plain pass"))


def panel(title: str, outcomes: list[Outcome], scale: Scale, top: int) -> Iterator[str]:
    yield text(MARGIN, top - LINE, title, weight="bold")
    for power in range(scale.low, scale.high + 1):
        x, bottom = scale.x(2**power), top + LINE * len(outcomes) + LINE // 2
        yield text(x, top, f"{2**power:g}x", "middle")
        yield line(x, top + LINE // 2, x, bottom, GRID if power else INK)
    for number, outcome in enumerate(outcomes, 1):
        y = top + number * LINE
        low, ratio, high = outcome.times.quartiles(PEER)
        yield text(PLOT_LEFT - 10, y, outcome.row.title, "end")
        yield bar(scale.x(1), scale.x(ratio), y)
        yield line(scale.x(low), y, scale.x(high), y)
        if limit := limit_ratio(outcome):
            yield diamond(scale.x(limit), y)
        yield text(RATIO_RIGHT, y, f"{format_ratio(ratio)}x", "end")


def chart(panels: Mapping[str, list[Outcome]]) -> str:
    """Takes the rows by their panel's title."""
    scale = scale_for([outcome for outcomes in panels.values() for outcome in outcomes])
    shapes, top = list(heading(LINE)), 4 * LINE
    for title, outcomes in panels.items():
        shapes += panel(title, outcomes, scale, top)
        top += LINE * (len(outcomes) + 3)
    height = top - 2 * LINE
    frame = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    font = f'font-family="sans-serif" font-size="12" fill="{INK}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {frame} {font}>'
    background = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join([opening, background, *shapes, "</svg>\n"])
