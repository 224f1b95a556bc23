"""A short run of test/fuzz. docs/development.md says how to start a long one."""

import pytest
from fuzz.check import Mode, check_seed

LAWS = {
    "apply-ranges",
    "delay-monotone",
    "drop-unit-reductions",
    "drop-unread",
    "fold-into-weights",
    "gather-affine",
    "merge-siblings",
    "move-sums",
    "reassociate",
    "shrink-masked",
}


def check(seeds, tools, target, folder):
    outcomes = [
        check_seed(seed, Mode(tools, target, force=seed % 2 == 1), folder / str(seed))
        for seed in seeds
    ]
    failures = [outcome.failure for outcome in outcomes if outcome.failure]
    assert not failures, "\n".join(failures)
    return set().union(*(outcome.laws for outcome in outcomes))


def test_laws_fire_and_keep_values(tools, tmp_path):
    assert check(range(300), tools, None, tmp_path) >= LAWS


@pytest.mark.parametrize("first", range(0, 24, 6))
def test_kernels_keep_values(tools, target, first, tmp_path):
    first += {"gfx942": 1000, "gfx1100": 2000}[target]
    check(range(first, first + 6), tools, target, tmp_path)
