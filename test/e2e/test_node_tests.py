"""The ONNX standard's node tests, written out from the installed package."""

import re
from collections import Counter

import onnx
import pytest
import write_node_tests

# The cause that a refusal must name: which tests it is for, and how many they are.
REFUSED = {
    "element type string": (r".*(string|strnormalizer|regex|label_encoder)", 26),
    "processes text": ("tfidfvectorizer", 7),
    "decodes image files": ("image_decoder", 9),
    "is classical machine learning": ("ai_onnx_ml", 4),
    "is for training": ("adagrad|adam|momentum|nesterov", 7),
    "training mode is not supported": ("training_dropout", 4),
    "is random, so no stored value can match": ("bernoulli", 6),
    "read the indices differently": ("maxunpool_export_with_output_shape", 1),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("onnx")
    write_node_tests.main(root)
    return root / "node"


def test_each_passes_or_names_why_not(rocm_graph, folder):
    report = rocm_graph("verify", folder, "--ir-only", expect=1).stdout
    causes = Counter()
    for name, verdict in re.findall(r"^FAIL \S*/test_(\w+): (.*)", report, re.M):
        named = [c for c, (tests, _) in REFUSED.items() if c in verdict and re.match(tests, name)]
        assert verdict.startswith("refused: ") and named, f"{name}: {verdict}"
        causes[named[0]] += 1
    assert causes == {cause: count for cause, (_, count) in REFUSED.items()}
    passed = len(list(folder.iterdir())) - causes.total()
    assert report.endswith(f"{passed} passed, {causes.total()} failed\n")


def test_kernels_of_each_operator(rocm_graph, folder):
    """Emulating all of them takes minutes."""
    chosen = {}
    for case in sorted(folder.iterdir()):
        nodes = onnx.load(case / "model.onnx").graph.node
        name = case.name.removeprefix("test_")
        if len(nodes) == 1 and not any(re.match(tests, name) for tests, _ in REFUSED.values()):
            chosen[nodes[0].op_type] = case
    assert len(chosen) > 150
    done = rocm_graph("verify", *chosen.values(), "--target", "gfx942", "--emulate")
    assert done.stdout.endswith(f"{len(chosen)} passed, 0 failed\n")
