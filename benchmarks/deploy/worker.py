"""One interface on one network, in a process of its own.

Each interface is a generator. It yields once when it is prepared, and is resumed when it has the
GPU to itself; it then yields its rows.
"""

import json
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import rocm_graph

Row = dict[str, Any]
Steps = Iterator[Row | None]

BATCHES, RUNS = 5, 30
EMULATED_TARGET = "gfx942"
# This file appears beside the cases' folders once the test for leaks has left the GPU.
GPU_IS_FREE = "gpu-is-free"


@dataclass(frozen=True)
class Case:
    network: str
    batch: int
    folder: Path
    # With a tiny network on the emulator, to check the harness without a GPU.
    rehearses: bool

    @property
    def device(self) -> str:
        return "cpu" if self.rehearses else "cuda"

    def seeded(self) -> tuple[Any, list[Any]]:
        import torch

        torch.set_grad_enabled(False)
        torch.manual_seed(0)
        if self.rehearses:
            layers = torch.nn.Embedding(9, 8), torch.nn.Linear(8, 8)
            return torch.nn.Sequential(*layers).eval(), [torch.randint(9, (self.batch, 4))]
        from benchmarks.models import networks

        network = getattr(networks, self.network)().eval()
        return network, network.inputs(self.batch)

    def await_gpu(self) -> None:
        while not self.folder.with_name(GPU_IS_FREE).exists():
            time.sleep(0.1)

    def arrays(self, kind: str) -> list[Any]:
        return list(np.load(self.folder / f"{kind}.npz").values())

    def row(
        self,
        name: str,
        run: Callable[[], Any],
        wait: Callable[[], object] = lambda: None,
        fetch: Callable[[Any], Sequence[Any]] = list,
    ) -> Row:
        """Times calls back to back, as `rocm-graph bench` does, and then checks the last."""
        samples, runs = [], 1 if self.rehearses else RUNS
        for _ in range(1 + BATCHES):
            start = time.perf_counter()
            for _ in range(runs):
                outputs = run()
            queued = time.perf_counter()
            wait()
            samples.append((time.perf_counter() - start, queued - start))
        whole, host = (1e6 * statistics.median(s) / runs for s in zip(*samples[1:], strict=True))
        pairs = zip(fetch(outputs), self.arrays("outputs"), strict=True)
        errors = [np.linalg.norm(got - want) / np.linalg.norm(want) for got, want in pairs]
        return {"name": name, "us": whole, "host_us": host, "error": float(np.max(errors))}


def _tensors(outputs: Any) -> list[Any]:
    return list(outputs) if isinstance(outputs, list | tuple) else [outputs]


def _fetch_tensors(outputs: Any) -> list[Any]:
    return [output.cpu().numpy() for output in _tensors(outputs)]


def _torch_wait(case: Case) -> Callable[[], object]:
    import torch

    wait: Callable[[], object] = torch.get_device_module(case.device).synchronize
    return wait


def export(case: Case) -> Steps:
    """Writes the model, its inputs, and PyTorch's outputs on the CPU."""
    import torch

    network, inputs = case.seeded()
    np.savez(case.folder / "inputs.npz", *inputs)
    np.savez(case.folder / "outputs.npz", *_tensors(network(*inputs)))
    path = case.folder / "model.onnx"
    torch.onnx.export(network, tuple(inputs), path, opset_version=20, optimize=False, verbose=False)
    yield None


def python(case: Case) -> Steps:
    import torch

    case.await_gpu()
    target = EMULATED_TARGET if case.rehearses else ()
    package = rocm_graph.compile(
        case.folder / "model.onnx", case.folder / "model.rxp", target=target
    )
    model, arrays = rocm_graph.load(package, emulate=case.rehearses), case.arrays("inputs")
    tensors = [torch.from_numpy(array).to(case.device) for array in arrays]
    wait = _torch_wait(case)
    yield None
    yield case.row("Python", lambda: model.run(tensors, check=False), model.wait, _fetch_tensors)
    yield case.row("Python, each call checked", lambda: model(*tensors), wait, _fetch_tensors)
    yield case.row("Python, NumPy's copies too", lambda: model(*arrays))
    if case.rehearses:
        return
    with torch.cuda.stream(torch.cuda.Stream()):
        yield case.row("Python, a side stream", lambda: model(*tensors), wait, _fetch_tensors)

    import cupy

    def fetch(outputs: Any) -> list[Any]:
        return [cupy.from_dlpack(output).get() for output in outputs]

    inputs = list(map(cupy.asarray, arrays))
    out = [cupy.from_dlpack(output) for output in model(*inputs)]
    yield case.row(
        "Python, CuPy by DLPack",
        lambda: model.run(inputs, out=out, stream=0, check=False),
        model.wait,
        fetch,
    )


def _torch_compile(case: Case, name: str, freeze: bool) -> Steps:
    import torch

    from rocm_graph.dynamo import FallbackWarning, backend

    warnings.simplefilter("always", FallbackWarning)
    network, inputs = case.seeded()
    case.await_gpu()
    network, inputs = network.to(case.device), [x.to(case.device) for x in inputs]
    options = {"freeze": freeze, "emulate": EMULATED_TARGET if case.rehearses else None}
    compiled = torch.compile(network, backend=backend, options=options)
    with warnings.catch_warnings(record=True) as warned:
        compiled(*inputs)
    left = [str(each.message) for each in warned if each.category is FallbackWarning]
    yield None
    row = case.row(name, lambda: compiled(*inputs), _torch_wait(case), _fetch_tensors)
    yield row | ({"problem": "; ".join(left)} if left else {})
    if freeze and not inputs[0].is_floating_point():
        # This ends the process's use of the GPU.
        try:
            _fetch_tensors(compiled(inputs[0] + 10**6, *inputs[1:]))
        except (RuntimeError, rocm_graph.Error) as error:
            yield {"name": "torch.compile, a bad index", "note": str(error).partition("\n")[0]}
        else:
            yield {"name": "torch.compile, a bad index", "problem": "it passed silently"}


def frozen(case: Case) -> Steps:
    return _torch_compile(case, "torch.compile, frozen", freeze=True)


def unfrozen(case: Case) -> Steps:
    return _torch_compile(case, "torch.compile, weights as inputs", freeze=False)


def onnx_runtime(case: Case) -> Steps:
    import onnxruntime

    from rocm_graph import ort

    case.await_gpu()
    options = ort.session_options(emulate=case.rehearses)
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    session = onnxruntime.InferenceSession(case.folder / "model.onnx", options, enable_fallback=0)
    feeds = {
        x.name: array for x, array in zip(session.get_inputs(), case.arrays("inputs"), strict=True)
    }
    memory = ort.ep_device(emulate=case.rehearses).memory_info(
        onnxruntime.OrtDeviceMemoryType.DEFAULT
    )
    binding = session.io_binding()
    for name, array in feeds.items():
        binding.bind_cpu_input(name, array)
    for port, array in zip(session.get_outputs(), session.run(None, feeds), strict=True):
        create = onnxruntime.OrtValue.ortvalue_from_shape_and_type
        binding.bind_ortvalue_output(
            port.name, create(array.shape, array.dtype, memory_info=memory)
        )
    yield None
    yield case.row(
        "ONNX Runtime",
        lambda: session.run_with_iobinding(binding),
        fetch=lambda _: binding.copy_outputs_to_cpu(),
    )
    yield case.row("ONNX Runtime, NumPy's copies too", lambda: session.run(None, feeds))


INTERFACES = {each.__name__: each for each in (export, python, frozen, unfrozen, onnx_runtime)}


def main(interface: str, network: str, batch: str, folder: str, rehearses: str) -> None:
    """Tells of its progress in files, and waits for its turn on standard input."""
    steps = INTERFACES[interface](Case(network, int(batch), Path(folder), rehearses == "True"))
    next(steps)
    Path(folder, f"{interface}.ready").touch()
    sys.stdin.read()
    for row in steps:
        with Path(folder, f"{interface}.rows").open("a") as rows:
            print(json.dumps(row), file=rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
