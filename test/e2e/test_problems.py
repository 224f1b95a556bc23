"""PyTorch problem files as models."""

import json
import os

import numpy as np
import pytest
from scripted_server import ScriptedServer, says
from test_synthesize import PYTHON

torch = pytest.importorskip("torch", reason="PyTorch is too large for ./dev to install")
from rocm_graph.problems.problem import Problem  # noqa: E402

PROBLEM = """
import torch

class Model(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear = torch.nn.Linear(width, 3)

    def forward(self, x, scale):
        return self.linear(x).tanh() * scale

def get_inputs():
    return [torch.randn(2, 8), 0.5]

def get_init_inputs():
    return [8]
"""


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    inherited = os.environ.get("PYTHONPATH", "")
    for name, value in PYTHON.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PYTHONPATH", inherited + os.pathsep + PYTHON["PYTHONPATH"])


@torch.no_grad()
def test_synthesize_takes_a_problem(rocm_graph, tmp_path):
    (tmp_path / "p.py").write_text(PROBLEM)
    with ScriptedServer(says("No.")) as server:
        flags = "--model=m", "--rounds=1", "--kernels=1", "--target=gfx942"
        rocm_graph("synthesize", "p.py", "--endpoint", server.url, *flags, "-o", "p.rxp")
    problem = Problem(tmp_path / "p.py")
    inputs = problem.inputs("cpu")
    np.save("x.npy", inputs[0])
    rocm_graph("run", "p.rxp", "--input=input0=x.npy", "-o", "out")
    (output,) = (tmp_path / "out").iterdir()
    np.testing.assert_allclose(np.load(output), problem.run(inputs)[0], atol=1e-6)


def test_a_kernel_is_verified_against_a_problem(rocm_graph, tmp_path):
    (tmp_path / "p.py").write_text(PROBLEM + "print('not JSON')")
    (kernel,) = json.loads(rocm_graph("kernels", "p.py").stdout)["kernels"]
    (tmp_path / "k.hip").write_text(kernel["text"])
    printed = rocm_graph("verify", "p.py", "--override=k.hip", "--allow-host-code").stdout
    assert printed.endswith("1 passed, 0 failed\n")


def test_a_file_that_is_no_problem_is_refused(rocm_graph, tmp_path):
    (tmp_path / "p.py").write_text(PROBLEM.replace("get_inputs", "other"))
    (message,) = rocm_graph("verify", "p.py", expect=2).stderr.splitlines()
    assert "cannot export 'p.py'" in message and "get_inputs" in message
