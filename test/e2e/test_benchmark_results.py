import json
import math
import re
from pathlib import Path

import pytest

from benchmarks.kernelbench import catalog, page, schedule
from benchmarks.kernelbench.job import Job, Measured, Mode, Variant
from benchmarks.kernelbench.results import Results
from benchmarks.pool import Pool


def row(problem, speedup=None, **fields):
    times = {"ours_us": 10, "torch_us": 10 * speedup, "eager_us": 20 * speedup} if speedup else {}
    names = {"id": problem, "precision": "fp32", "build": "new"}
    return {**names, "correct": bool(speedup), **times, **fields}


def full_row(problem, speedup, **fields):
    """On this device 1 MB takes 1 us, as do 174 MFLOP."""
    device = {"device": "GPU", "target": "sm_90", "copy_gbs": 1000}
    facts = {"name": "sum", "bytes": 0, "flops": 0, "kernels": 1, "compile_s": 0.5, "checks": {}}
    return row(problem, speedup, **(device | facts | fields))


def results_of(tmp_path, rows, others=()):
    results = Results(tmp_path / "results.json", [*(r["id"] for r in rows), *others], "new")
    for each in rows:
        results.add(each)
    return results


def page_lines(results):
    """The cells of every table's rows."""
    lines = re.findall(r"<tr>(.*?)</tr>", page.render(results.as_json()))
    cells = ([re.sub("<.*?>", "", c) for c in line.split("</td>")[:-1]] for line in lines)
    return [line for line in cells if line]


def test_failures_outliers_and_constants_earn_nothing(tmp_path):
    rows = [
        row("2.1", 4),
        row("2.2", 32),
        row("2.3", 2, constant=True),
        row("2.4", 100, correct=False),
        row("2.5", 0.25, correct=False),
        row("2.10", failure="unsupported"),
    ]
    assert results_of(tmp_path, rows, ["2.11", "1.1"]).summary()["fp32"]["level 2"] == {
        "problems": 7,
        "measured": 6,
        "pass_rate": 0.5,
        "faster_rate": 0.5,
        "faster_than_eager_rate": 0.5,
        "geomean": 2.0,
        "geomean_trimmed": 1.0,
        "geomean_against_eager": round(1024 ** (1 / 6), 3),
        "geomean_against_migraphx": None,
        "slowest": 0.25,
        "roofline_share": None,
        "median_compile_s": None,
        "failed": ["2.4", "2.5", "2.10"],
    }


def test_rows_accumulate_across_runs(tmp_path):
    path = tmp_path / "results.json"
    for each in (row("2.10", 1), row("2.9", 2), row("2.10", 3)):
        Results(path, ["2.9", "2.10"], "new").add(each)
    assert json.loads(path.read_text())["problems"] == [row("2.9", 2), row("2.10", 3)]


def test_problems_are_named_and_selected(tmp_path):
    for name in ("level2/14_Gemm.py", "level2/9_Relu.py", "level1/9_Dot.py", "mine/conv.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("def get_init_inputs(): return []")
    (tmp_path / "helpers.py").touch()
    problems = catalog.find_problems(tmp_path)
    assert list(problems) == ["1.9", "2.9", "2.14", "mine.conv"]
    chosen = schedule.choose(problems, ["2.14", "2:fp32", "1.9", "2"], ["tf32", "fp32"])
    assert list(chosen) == [
        ("2.14", ["fp32", "tf32"]),
        ("2.9", ["fp32"]),
        ("1.9", ["fp32", "tf32"]),
        ("2.9", ["tf32"]),
    ]
    with pytest.raises(ValueError, match="'fp8'"):
        list(schedule.choose(problems, ["2:fp8"], ["fp32"]))
    with pytest.raises(ValueError, match=r"'2\.1'"):
        catalog.select(problems, "2.1")


def test_every_shape_names_its_kin():
    own = catalog.find_own()
    shapes = {name: own[name] for name in catalog.select(own, "s")}
    assert list(shapes) == [f"s.{number}" for number in range(1, 21)]
    assert all(re.search(r'^KIN = "[123]\.\d+"', p.read_text(), re.M) for p in shapes.values())


def test_stale_rows_and_shapes_stay_out_of_the_overall_figures(tmp_path):
    rows = [full_row("1.1", 2), full_row("2.1", 50, build="old"), full_row("s.1", 9)]
    results = results_of(tmp_path, rows, ["1.2", "4.1"])
    summary = results.summary()["fp32"]
    assert {name: (s["measured"], s["problems"], s["geomean"]) for name, s in summary.items()} == {
        "all": (1, 3, 2),
        "level 1": (1, 2, 2),
        "shapes": (1, 1, 9),
    }
    assert ["2.1", "sum", "stale: measured with build old"] in page_lines(results)
    assert "50.00x" not in page.render(results.as_json())


def test_only_right_rows_of_this_build_are_skipped(tmp_path):
    rows = [full_row("1.1", 2), full_row("1.2", 2, build="old"), row("1.3", failure="no")]
    results, fp32 = results_of(tmp_path, rows), Variant("fp32")

    def outstanding(mode):
        return [schedule.outstanding(results, f"1.{n}", ["fp32"], mode) for n in (1, 2, 3, 4)]

    assert outstanding(Mode.MEASURE) == [{}, {fp32: rows[1]}, {fp32: None}, {fp32: None}]
    assert outstanding(Mode.CONFIRM) == [{}, {fp32: rows[1]}, {}, {}]


def test_the_page_gives_shares_of_the_roofline(tmp_path):
    rows = [
        full_row("1.1", 2, bytes=1e6, flops=5 * 174e6),
        full_row("1.2", 1, bytes=9.5e6, flops=174e6),
        full_row("1.3", 30, flops=20 * 174e6),
        full_row("1.4", 2, bytes=9e6, correct=False),
        full_row("s.1", 2, bytes=8e6, kin="1.2"),
        full_row("s.2", 2, bytes=7e6, kin="1.2"),
        full_row("s.3", 2, bytes=7e6, kin="1.4"),
    ]
    results = results_of(tmp_path, rows)
    lines, text = page_lines(results), page.render(results.as_json())
    assert {
        line[0]: (line[2], *line[8:10]) for line in lines if len(line) == 12 and line[0] < "s"
    } == {
        "1.1": ("", "matrix", "50%"),
        "1.2": ("", "memory", "95%"),
        "1.3": ("past the roofline", "matrix", "200%"),
        "1.4": ("", "", ""),
    }
    assert [line[-1] for line in lines if len(line) == 6] == ["0.84", "0.74", "unknown"]
    assert "1 of 3 reach 80% of their kin" in text
    assert "level 1: 1 of 1 reach 90% of a copy" in text
    assert "runs at 87 TFLOP/s" in text
    assert text.count("<circle") == 6


def test_migraphx_counts_only_where_it_is_right(tmp_path):
    rows = [
        full_row("1.1", 2, migraphx={"correct": True, "us": 30}),
        full_row("1.2", 2, migraphx={"correct": False, "us": 1}),
        full_row("1.3", 2, migraphx={"failure": "no"}),
    ]
    assert results_of(tmp_path, rows).summary()["fp32"]["all"]["geomean_against_migraphx"] == 3


def test_the_page_escapes_what_users_wrote(tmp_path):
    text = '"><script>'
    rows = [
        full_row(f"{text}.1", 2, name=text, device=text, bytes=1e6, notes=[text]),
        full_row("s.1", 2, name=text, kin=text),
        row("1.1", name=text, failure=text),
    ]
    written = page.render(results_of(tmp_path, rows).as_json())
    assert "&lt;script&gt;" in written
    assert "<script" not in written


def measure_one_variant(job, link):
    """Fails as the problem's name says, or else finishes one variant and returns."""
    tried = job.folder.with_suffix(".tried")
    first = not tried.exists()
    tried.touch()
    if job.id == "full" or (job.id == "crowded" and first):
        raise RuntimeError("out of memory")
    if job.id == "broken" and first:
        raise RuntimeError("no good")
    link.report(Measured(next(iter(job.variants)), {"correct": True}, {}))


def test_a_job_is_tried_again_once_if_others_may_be_to_blame(tmp_path):
    precisions = {
        "full": ["fp32"],
        "crowded": ["fp32"],
        "broken": ["fp32"],
        "early": ["fp32", "tf32"],
    }
    jobs = [
        Job(
            name,
            Path(name),
            {Variant(p): None for p in each},
            None,
            tmp_path / name,
            Mode.MEASURE,
            False,
        )
        for name, each in precisions.items()
    ]
    rows = schedule.run(Pool(measure_one_variant, 2, 600), jobs, results_of(tmp_path, []), math.inf)
    assert sorted((r["id"], r["precision"], r["correct"]) for r in rows) == [
        ("broken", "fp32", False),
        ("crowded", "fp32", True),
        ("early", "fp32", True),
        ("early", "tf32", True),
        ("full", "fp32", False),
    ]
