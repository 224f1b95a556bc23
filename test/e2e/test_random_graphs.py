"""A short run of test/fuzz. docs/development.md says how to start a long one."""

import pytest
from fuzz import elements
from fuzz.check import Mode, check_seeds
from fuzz.generate import BLOCK
from text_models import normal, text_model  # noqa: F401

# ruff: noqa: F811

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


def covered_by(blocks, mode):
    outcomes = [outcome for seeds in blocks for outcome in check_seeds(seeds, mode)]
    assert len(outcomes) == sum(map(len, blocks))
    failures = [f"{each.seed}: {each.detail}" for each in outcomes if each.verdict == "failed"]
    assert not failures, "\n".join(failures)
    return {name for outcome in outcomes for _, name in outcome.covered}


def test_every_operator_type_and_law_keeps_values(rocm_graph, tools):
    blocks = [range(first, first + BLOCK) for first in range(0, 20 * BLOCK, BLOCK)]
    covered = covered_by(blocks, Mode(tools))
    operators = {line.split()[0] for line in rocm_graph("operators").stdout.splitlines()}
    assert operators - covered == set(), "add steps for these to test/fuzz/operators"
    assert {elements.NAMES[element] for element in elements.ALL} - covered == set()
    assert LAWS - covered == set()


def test_the_seed_of_the_schedules_decides_a_products_skeleton(rocm_graph, text_model):
    model = text_model("g (float[16, 64] x, float[64, 64] w) => (float[] y) { y = MatMul(x, w) }")
    model.check([normal(16, 64), normal(64, 64)])

    def report(seed):
        flags = "--ir-only", "--thorough", f"--random-schedules={seed}"
        return rocm_graph("verify", model.folder, *flags).stdout

    reports = [report(seed) for seed in range(12)]
    assert {"contract" in text for text in reports} == {False, True}
    assert reports[:4] == [report(seed) for seed in range(4)]


@pytest.mark.parametrize("locate", ["ArgMax", "ArgMin"])
def test_forced_rewrites_leave_an_extreme_among_its_terms(text_model, locate):
    text = f"""g (float[5, 64] x) => (int64[] y) {{
      shifted = Sub(x, a)  scaled = Mul(shifted, b)  raised = Add(scaled, c)  z = Add(raised, a)
      y = {locate}(z) }}"""
    text_model(text, "--force-rewrites", a=0.17, b=-1.3, c=1.51).check([normal(5, 64)])


@pytest.mark.parametrize("block", range(1, 5))
def test_kernels_keep_values(tools, target, block):
    first = (block + {"gfx942": 30, "gfx1100": 60}[target]) * BLOCK
    covered_by([range(first, first + 6)], Mode(tools, target))
