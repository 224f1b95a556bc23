"""Measures `rocm-graph compile` on models of many nodes, or of many bytes."""

import argparse
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.compiler import DEFAULT_BUILD, Compiler, CompilerError
from benchmarks.scale import graphs

# How weights are stored, and what they are cast to.
TYPES = [
    ("float32", "float32"),
    ("float16", "float16"),
    ("float16", "float32"),
    ("float32", "float16"),
]


def heap_bytes(process: int) -> int:
    """Resident memory that no file backs; 0 once the process has ended."""
    found = re.search(r"RssAnon:\s*(\d+) kB", Path(f"/proc/{process}/status").read_text())
    return 1024 * int(found[1]) if found else 0


def measure(compiler: Compiler, model: Path, target: str) -> str:
    """Compiles with nothing cached. The CPU time includes clang's, but the heap does not."""
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--target", target, "--db", "none", "-o", f"{folder}/model.rxp"]
        before, heap = os.times(), 0
        process = subprocess.Popen(
            [compiler.program, "compile", model, *flags],
            env=os.environ | {"XDG_CACHE_HOME": folder},
            stdout=subprocess.DEVNULL,
        )
        while process.poll() is None:
            heap = max(heap, heap_bytes(process.pid))
            time.sleep(0.02)
    if process.returncode != 0:
        raise CompilerError(f"rocm-graph compile gave {process.returncode}")
    after = os.times()
    seconds = after.children_user + after.children_system
    seconds -= before.children_user + before.children_system
    return f"{seconds:6.1f} CPU-seconds {heap / 1e6:6.0f} MB of heap"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=DEFAULT_BUILD)
    parser.add_argument("--target", default="gfx942")
    parser.add_argument("--forms", nargs="*", choices=graphs.FORMS, default=graphs.FORMS)
    parser.add_argument("--nodes", nargs="*", type=int, default=[3125, 12500, 50000])
    parser.add_argument("--gigabytes", nargs="*", type=float, default=[4], help="of weights")
    options = parser.parse_args()
    compiler = Compiler(options.build)
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.onnx"
        for form in options.forms:
            for nodes in options.nodes:
                graphs.write_with_nodes(model, form, nodes)
                cost = measure(compiler, model, options.target)
                print(f"{form:12} {nodes:6} nodes {cost}", flush=True)
        for gigabytes in options.gigabytes:
            for stored, computed in TYPES:
                graphs.write_with_weights(model, int(gigabytes * 2**30), stored, computed)
                cost = measure(compiler, model, options.target)
                print(f"{gigabytes} GiB of {stored}, used as {computed} {cost}", flush=True)


if __name__ == "__main__":
    main()
