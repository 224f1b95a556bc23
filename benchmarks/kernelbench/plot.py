"""Draws speed-up against share of the roofline, as SVG."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.markup import COLOURS, Markup, tag

WIDTH, HEIGHT = 900, 420
LEFT, RIGHT, TOP, BOTTOM = 60, 20, 36, 44


class Point(NamedTuple):
    group: str
    label: str
    share: float
    speedup: float


class _LogAxis:
    def __init__(self, values: Sequence[float], start: float, end: float) -> None:
        self._low, self._high = math.log10(min(*values, 1) / 1.2), math.log10(max(*values, 1) * 1.2)
        self._start, self._end = start, end

    def place(self, value: float) -> float:
        part = (math.log10(value) - self._low) / (self._high - self._low)
        return round(self._start + part * (self._end - self._start), 1)

    def ticks(self) -> list[float]:
        steps = (1, 2, 5) if self._high - self._low < 4 else (1,)
        decades = range(math.floor(self._low), math.ceil(self._high))
        values = (step * 10.0**decade for decade in decades for step in steps)
        return [value for value in values if self._low <= math.log10(value) <= self._high]


def scatter(points: Sequence[Point]) -> Markup:
    right, bottom = WIDTH - RIGHT, HEIGHT - BOTTOM
    across = _LogAxis([point.share for point in points], LEFT, right)
    up = _LogAxis([point.speedup for point in points], bottom, TOP)
    parts = [
        tag("text", "Share of the roofline", x=WIDTH / 2, y=HEIGHT - 6, text_anchor="middle"),
        tag("text", "Speed-up over PyTorch", x=0, y=16),
    ]
    for value in across.ticks():
        x, kind = across.place(value), "even" if value == 1 else "grid"
        parts.append(tag("line", x1=x, x2=x, y1=TOP, y2=bottom, class_=kind))
        parts.append(tag("text", f"{100 * value:g}%", x=x, y=bottom + 16, text_anchor="middle"))
    for value in up.ticks():
        y, kind = up.place(value), "even" if value == 1 else "grid"
        parts.append(tag("line", x1=LEFT, x2=right, y1=y, y2=y, class_=kind))
        parts.append(tag("text", f"{value:g}x", x=LEFT - 8, y=y + 4, text_anchor="end"))
    for index, group in enumerate(dict.fromkeys(point.group for point in points)):
        colour = COLOURS[index % len(COLOURS)]
        parts.append(tag("text", f"● {group}", x=300 + 100 * index, y=16, fill=colour))
        parts += [
            tag(
                "circle",
                tag("title", p.label),
                cx=across.place(p.share),
                cy=up.place(p.speedup),
                r=4,
                fill=colour,
            )
            for p in points
            if p.group == group
        ]
    return tag("svg", *parts, viewBox=f"0 0 {WIDTH} {HEIGHT}", role="img")
