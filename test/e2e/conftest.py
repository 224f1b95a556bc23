import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def tools():
    """The folder of the tools under test. RX_BUILD names a build other than build/."""
    build = ROOT / os.environ.get("RX_BUILD", "build")
    os.environ["XDG_CACHE_HOME"] = str(build / "test" / "cache")
    os.environ["ROCM_GRAPH_HOME"] = str(build)
    return build / "bin"


@pytest.fixture
def rocm_graph(tools):
    def call(*arguments, expect=0):
        command = [str(word) for word in (tools / "rocm-graph", *arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        assert done.returncode == expect, f"{' '.join(command)}\n{done.stdout}{done.stderr}"
        return done

    return call


@pytest.fixture(params=["gfx942", "gfx1100"])
def target(request):
    return request.param
