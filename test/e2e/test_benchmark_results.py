import json

import pytest

from benchmarks.kernelbench import catalog
from benchmarks.kernelbench.results import Results


def row(problem, speedup=None, **fields):
    times = {"ours_us": 10, "torch_us": 10 * speedup, "eager_us": 20 * speedup} if speedup else {}
    return {"id": problem, "precision": "fp32", "correct": bool(speedup), **times, **fields}


def test_failures_outliers_and_constants_earn_nothing(tmp_path):
    rows = [
        row("2.1", 4),
        row("2.2", 32),
        row("2.3", 2, constant=True),
        row("2.4", 100, correct=False),
        row("2.5", 0.25, correct=False),
        row("2.10", failure="unsupported"),
    ]
    results = Results(tmp_path / "results.json", [*(r["id"] for r in rows), "2.11", "1.1"])
    for each in rows:
        results.add(each)
    assert results.summary()["fp32"]["level 2"] == {
        "problems": 7,
        "measured": 6,
        "pass_rate": 0.5,
        "faster_rate": 0.5,
        "faster_than_eager_rate": 0.5,
        "geomean": 2.0,
        "geomean_trimmed": 1.0,
        "geomean_against_eager": round(1024 ** (1 / 6), 3),
        "failed": ["2.4", "2.5", "2.10"],
    }


def test_rows_accumulate_across_runs(tmp_path):
    path = tmp_path / "results.json"
    for each in (row("2.10", 1), row("2.9", 2), row("2.10", 3)):
        Results(path, ["2.9", "2.10"]).add(each)
    assert json.loads(path.read_text())["problems"] == [row("2.9", 2), row("2.10", 3)]


def test_problems_are_named_and_selected(tmp_path):
    for name in ("level2/14_Gemm.py", "level2/9_Relu.py", "level1/9_Dot.py", "mine/conv.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("def get_init_inputs(): return []")
    (tmp_path / "helpers.py").touch()
    problems = catalog.find_problems(tmp_path)
    assert list(problems) == ["1.9", "2.9", "2.14", "mine.conv"]
    assert list(catalog.select(problems, ["2", "1.9"])) == ["2.9", "2.14", "1.9"]
    with pytest.raises(ValueError, match=r"'2\.1'"):
        catalog.select(problems, ["2.1"])
