"""Turns a results file into one HTML page that needs nothing else."""

import argparse
import json
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.compiler import Compiler
from benchmarks.kernelbench import method, plot
from benchmarks.kernelbench.catalog import SHAPES_LEVEL, level_of
from benchmarks.kernelbench.job import Row
from benchmarks.kernelbench.results import group_of, speedup
from benchmarks.kernelbench.roofline import Ceilings
from benchmarks.kernelbench.table import remarks
from benchmarks.markup import Markup, table, tag

TITLE = "rocm-opt on KernelBench"
SLOWEST_LISTED = 8
# A plain 4096 x 4096 x 4096 product.
SQUARE_PRODUCT = "1.1"
NEAR_COPY = 0.9
STYLE = Markup("""
body { font: 14px/1.45 system-ui, sans-serif; max-width: 1200px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums }
th, td { padding: 2px 8px; border-bottom: 1px solid #ddd; text-align: left }
th { position: sticky; top: 0; background: #f3f3f3 }
.figure { text-align: right }
td.figure { white-space: nowrap }
.bad { color: #b00020; font-weight: 600 }
svg { max-width: 900px; font-size: 13px }
circle { opacity: 0.75 }
.grid { stroke: #e4e4e4 }
.even { stroke: #333 }
""")


def _figure(value: float | None, style: str, unit: str = "") -> str:
    return "" if value is None else format(value, style) + unit


def _marked(text: str, bad: bool) -> str:
    return tag("span", text, class_="bad") if bad else text


class _Section:
    """The part of the page for one precision."""

    def __init__(self, saved: dict[str, Any], precision: str, ceilings: Ceilings) -> None:
        self._precision, self._ceilings = precision, ceilings
        self._summary = saved["summary"].get(precision, {})
        self._all = [row for row in saved["problems"] if row["precision"] == precision]
        self._current = {row["id"]: row for row in self._all if row["build"] == saved["build"]}
        rooflines = {name: ceilings.roofline(row) for name, row in self._current.items()}
        self._rooflines = {name: roofline for name, roofline in rooflines.items() if roofline}

    def render(self) -> Iterator[Markup]:
        if not self._all:
            return
        yield tag("h2", self._precision, id=self._precision)
        if stale := len(self._all) - len(self._current):
            text = f"Rows of another build, which count in no figure here: {stale}."
            yield tag("p", text, class_="bad")
        if self._current:
            yield self._summary_table()
            yield from self._plot()
            yield tag("ul", *(tag("li", fact) for fact in self._facts()))
            yield tag("h3", "What holds the geomean back")
            yield self._slowest_table()
            yield from self._shapes()
        yield tag("h3", "Every problem")
        yield self._problem_table()

    def _share(self, name: str) -> float | None:
        return self._rooflines[name].share if name in self._rooflines else None

    def _summary_table(self) -> Markup:
        columns = {
            "Right": ("pass_rate", ".1%", ""),
            "Faster": ("faster_rate", ".1%", ""),
            "Geomean": ("geomean", ".2f", "x"),
            "Trimmed": ("geomean_trimmed", ".2f", "x"),
            "Slowest": ("slowest", ".2f", "x"),
            "Against eager": ("geomean_against_eager", ".2f", "x"),
            "Against MIGraphX": ("geomean_against_migraphx", ".2f", "x"),
            "Roofline (geomean)": ("roofline_share", ".0%", ""),
            "Compile (median)": ("median_compile_s", ".1f", " s"),
        }
        columns = {h: c for h, c in columns.items() if any(s[c[0]] for s in self._summary.values())}
        rows = (
            [group, f"{s['measured']} of {s['problems']}"]
            + [_figure(s[key], style, unit) for key, style, unit in columns.values()]
            for group, s in self._summary.items()
        )
        return table(["", "Measured", *columns], rows)

    def _plot(self) -> Iterator[Markup]:
        points = [
            plot.Point(group_of(name), f"{name} {row['name']}", share, speedup(row))
            for name, row in self._current.items()
            if (share := self._share(name))
        ]
        if points:
            yield plot.scatter(points)

    def _facts(self) -> Iterator[str]:
        for group in self._summary:
            shares = {
                name: roofline.share
                for name, roofline in self._rooflines.items()
                if roofline.is_memory_bound and group_of(name) == group
            }
            if shares:
                worst = min(shares, key=shares.__getitem__)
                near = sum(share >= NEAR_COPY for share in shares.values())
                yield (
                    f"Memory-bound problems, {group}: {near}"
                    f" of {len(shares)} reach {NEAR_COPY:.0%} of a copy's bandwidth. The median is "
                    f"{statistics.median(shares.values()):.0%}, and the lowest "
                    f"{shares[worst]:.0%} ({worst})."
                )
        if SQUARE_PRODUCT in self._rooflines:
            row = self._current[SQUARE_PRODUCT]
            teraflops = row["flops"] / row["ours_us"] / 1e6
            yield f"{SQUARE_PRODUCT}, {row['name']}, runs at {teraflops:.0f} TFLOP/s."

    def _slowest_table(self) -> Markup:
        lines = []
        for group, summary in self._summary.items():
            rows = [row for name, row in self._current.items() if group_of(name) == group]
            if rows and group != "shapes":
                slowest = sorted(rows, key=speedup)[:SLOWEST_LISTED]
                furthest = sorted(rows, key=lambda row: self._share(row["id"]) or 0)
                lines.append(
                    [
                        f"{group} ({summary['geomean']:.2f}x)",
                        ", ".join(f"{row['id']} ({speedup(row):.2f}x)" for row in slowest),
                        ", ".join(
                            f"{row['id']} ({_figure(self._share(row['id']), '.0%') or 'failed'})"
                            for row in furthest[:SLOWEST_LISTED]
                        ),
                    ]
                )
        return table(["", "Smallest speed-ups", "Furthest from the roofline"], lines, 3)

    def _shapes(self) -> Iterator[Markup]:
        lines, near = [], 0
        for name, row in self._current.items():
            if level_of(name) == SHAPES_LEVEL:
                kin = row.get("kin", "")
                ours, theirs = self._share(name), self._share(kin)
                ratio = ours / theirs if ours and theirs else None
                keeps_up = ratio is not None and ratio >= method.KIN_SHARE
                near += keeps_up
                shares = [_figure(share, ".0%") for share in (ours, theirs)]
                verdict = _marked(_figure(ratio, ".2f") or "unknown", not keeps_up)
                lines.append([name, row["name"], kin, *shares, verdict])
        if lines:
            yield tag("h3", "Shapes from real models")
            part = f"{method.KIN_SHARE:.0%}"
            yield tag(
                "p", f"{near} of {len(lines)} reach {part} of their kin's share of the roofline."
            )
            yield table(["", "Shape", "Kin", "Share", "Kin's share", "Ratio"], lines, 3)

    def _problem_table(self) -> Markup:
        headings = ["", "Problem", "Remarks", "Ours, µs", "PyTorch, µs", "Speed-up", "MB", "GFLOP"]
        headings += ["Bound", "Roofline", "Kernels", "Compile, s"]
        return table(headings, map(self._problem_line, self._all), 3)

    def _problem_line(self, row: Row) -> list[str]:
        start = [row["id"], row.get("name", "")]
        if row["id"] not in self._current:
            return [*start, _marked(f"stale: measured with build {row['build']}", True)]
        if "failure" in row:
            return [*start, _marked(f"failed: {row['failure'][:300]}", True)]
        roofline, notes = self._rooflines.get(row["id"]), remarks(row)
        bound = "" if not roofline else "memory" if roofline.is_memory_bound else "matrix"
        if roofline and roofline.share > 1:
            notes.append("past the roofline")
        return [
            *start,
            _marked("; ".join(notes), not row["correct"]),
            f"{row['ours_us']:,.1f}",
            f"{row['torch_us']:,.1f}",
            _marked(f"{speedup(row):.2f}x", speedup(row) < 1),
            f"{row['bytes'] / 1e6:,.0f}",
            f"{row['flops'] / 1e9:,.1f}",
            bound,
            _figure(self._share(row["id"]), ".0%"),
            str(row["kernels"]),
            f"{row['compile_s']:.1f}",
        ]


def _introduction(saved: dict[str, Any], ceilings: Ceilings) -> Iterator[Markup]:
    versions = ", ".join(f"{name} {version}" for name, version in saved["versions"].items())
    yield tag(
        "p", f"Measured on {', '.join(saved['hardware'])}: build {saved['build']}, {versions}."
    )
    targets = {row["device"]: row["target"] for row in saved["problems"] if "target" in row}
    for device, bandwidth in ceilings.copy_gbs.items():
        rates = method.MATRIX_TERAFLOPS[targets[device]]
        listed = " and ".join(f"{rate:g} TFLOP/s at {name}" for name, rate in rates.items())
        yield tag(
            "p",
            f"The roofline of the {device}: {bandwidth:,.0f} GB/s, from a device copy timed in the "
            f"same runs, and reference rates of {listed}. Bytes are inputs, weights and outputs, "
            "once each; FLOPs are those of the products as written. A share passes 100% where "
            "algebra or a mask removes work, a kernel beats the reference rate, or reading alone "
            "beats copying.",
        )


def render(saved: dict[str, Any]) -> str:
    ceilings = Ceilings(saved["problems"])
    body = [tag("h1", TITLE), *_introduction(saved, ceilings)]
    for precision in method.TOLERANCES:
        body += _Section(saved, precision, ceilings).render()
    body += [tag("h2", "Method"), table(["", "Rule"], saved["method"].items(), 2)]
    head = tag("head", Markup('<meta charset="utf-8">'), tag("title", TITLE), tag("style", STYLE))
    return f"<!doctype html>\n{tag('html', head, tag('body', *body), lang='en')}\n"


def write(saved: dict[str, Any], results: Path) -> None:
    path = results.with_suffix(".html")
    path.write_text(render(saved), encoding="utf-8")
    print(f"The report is {path}")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.kernelbench.page", description=__doc__)
    parser.add_argument("results", type=Path, help="the page is written beside it")
    parser.add_argument("--build", type=Path, help="refuse results that are not of this build")
    options = parser.parse_args()
    try:
        saved = json.loads(options.results.read_text())
        if (
            options.build
            and Compiler(options.build).fingerprint() != saved["build"].partition("+")[0]
        ):
            raise ValueError("they are of another build; run the benchmark, or --confirm them")
        write(saved, options.results)
    except (OSError, ValueError) as error:
        parser.exit(2, f"error: cannot report {options.results}: {error}\n")
    except (KeyError, TypeError) as error:
        parser.exit(2, f"error: {options.results} is not a results file of this version: {error}\n")


if __name__ == "__main__":
    main()
