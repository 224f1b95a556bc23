"""PyTorch problem files as models."""

import os
import subprocess
import sys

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


def test_a_file_that_is_no_problem_is_refused(tmp_path):
    (tmp_path / "p.py").write_text(PROBLEM.replace("get_inputs", "other"))
    command = [sys.executable, "-m", "rocm_graph.problems", "p.py", "-o", "out"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and "get_inputs" in done.stderr and "Traceback" not in done.stderr
