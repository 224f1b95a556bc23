"""Draws each strategy's best time against trials, as SVG."""

from benchmarks.markup import COLOURS, Markup, tag

WIDTH, HEIGHT = 720, 380
LEFT, RIGHT, TOP, BOTTOM = 50, 20, 36, 44


def lines(curves: dict[str, list[float]]) -> Markup:
    """A curve gives the time over the exhaustive best after 0, 1, 2, ... trials."""
    trials = max(len(curve) for curve in curves.values()) - 1
    highest = max(100 * (curve[0] - 1) for curve in curves.values()) * 1.05 + 1

    def across(trial: int) -> float:
        return round(LEFT + trial / trials * (WIDTH - LEFT - RIGHT), 1)

    def up(percent: float) -> float:
        return round(HEIGHT - BOTTOM - percent / highest * (HEIGHT - TOP - BOTTOM), 1)

    parts = [
        tag("rect", width=WIDTH, height=HEIGHT, fill="white"),
        tag("text", "Trials", x=WIDTH / 2, y=HEIGHT - 6, text_anchor="middle"),
        tag("text", "Best time found, above the exhaustive best", x=8, y=18),
    ]
    for trial in range(0, trials + 1, 10):
        parts.append(tag("text", trial, x=across(trial), y=up(0) + 16, text_anchor="middle"))
    for percent in range(0, int(highest) + 1, 1 + int(highest) // 8):
        y = up(percent)
        parts.append(tag("line", x1=LEFT, x2=WIDTH - RIGHT, y1=y, y2=y, stroke="#dddddd"))
        parts.append(tag("text", f"{percent}%", x=LEFT - 8, y=y + 4, text_anchor="end"))
    for index, ((name, curve), colour) in enumerate(zip(curves.items(), COLOURS, strict=True)):
        points = " ".join(f"{across(i)},{up(100 * (ratio - 1))}" for i, ratio in enumerate(curve))
        parts.append(tag("polyline", points=points, fill="none", stroke=colour, stroke_width=2))
        parts.append(tag("text", f"● {name}", x=WIDTH - 130, y=TOP + 20 * index + 20, fill=colour))
    style = {"font_family": "sans-serif", "font_size": 13, "xmlns": "http://www.w3.org/2000/svg"}
    return tag("svg", *parts, viewBox=f"0 0 {WIDTH} {HEIGHT}", role="img", **style)
