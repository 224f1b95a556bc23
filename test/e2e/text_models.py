"""Models in ONNX's text form, checked against ONNX Runtime."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


class TextModel:
    def __init__(self, rocm_graph, folder, text, *flags, opset=18, **constants):
        """A constant that is a plain Python value has type int64 or float32."""
        self.rocm_graph, self.folder, self.flags = rocm_graph, folder, flags
        self.path = folder / "model.onnx"
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]>\n{text}')
        for name, value in constants.items():
            value = np.asarray(value)
            value = value.astype(np.float32) if value.dtype == np.float64 else value
            model.graph.initializer.append(numpy_helper.from_array(value, name))
        folder.mkdir()
        onnx.save(model, self.path)

    def check(self, *runs, target="gfx942"):
        """Each run is a list of inputs, where a tuple is a sequence. None may be fixed."""
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(self.path, options)
        (self.folder / "data.json").write_text(json.dumps({"rtol": 1e-5, "atol": 1e-5}))
        for index, inputs in enumerate(runs):
            inputs = [value if type(value) is tuple else np.asarray(value) for value in inputs]
            inputs = [list(value) if type(value) is tuple else value for value in inputs]
            names = [port.name for port in session.get_inputs()]
            outputs = session.run(None, dict(zip(names, inputs, strict=True)))
            data = self.folder / f"test_data_set_{index}"
            data.mkdir()
            for stem, values in (("input", inputs), ("output", outputs)):
                for number, value in enumerate(values):
                    convert = (
                        numpy_helper.from_list if type(value) is list else numpy_helper.from_array
                    )
                    (data / f"{stem}_{number}.pb").write_bytes(convert(value).SerializeToString())
        for mode in (["--ir-only"], ["--emulate", "--target", target]):
            done = self.rocm_graph("verify", self.folder, *mode, *self.flags)
            assert done.stdout.splitlines()[1:] == ["1 passed, 0 failed"]

    def compile(self, target="gfx942"):
        """The kernels of a call."""
        self.package = self.folder / "model.rxp"
        self.rocm_graph("compile", self.path, "--target", target, "-o", self.package, *self.flags)
        kernels = json.loads(self.rocm_graph("inspect", self.package, "--json").stdout)["kernels"]
        assert all(kernel["scratch_bytes"] == 0 for kernel in kernels)
        return kernels

    def run(self, expect=0, **inputs):
        """The outputs of the package by name, or else its error."""
        words = []
        for name, value in inputs.items():
            np.save(self.folder / f"{name}.npy", value)
            words += ["--input", f"{name}={self.folder / name}.npy"]
        outputs = self.folder / "outputs"
        done = self.rocm_graph(
            "run", self.package, "--emulate", "-o", outputs, *words, expect=expect
        )
        return done.stderr if expect else {path.stem: np.load(path) for path in outputs.iterdir()}


@pytest.fixture
def text_model(rocm_graph, tmp_path):
    def make(text, *flags, **options):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        return TextModel(rocm_graph, folder, text, *flags, **options)

    return make
