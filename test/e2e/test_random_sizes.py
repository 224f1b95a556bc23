"""Random chains of operators on sizes that depend on data, against NumPy."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

SEEDS = range(100)


class Chain:
    """Each value is a name and its NumPy result."""

    def __init__(self, seed):
        self.rng, self.nodes, self.constants = np.random.default_rng(seed), [], []
        self.inputs = {}

    def constant(self, value):
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def input(self, value):
        self.inputs[f"x{len(self.inputs)}"] = value
        return f"x{len(self.inputs) - 1}"

    def node(self, operator, *inputs, **attributes):
        self.nodes.append(helper.make_node(operator, inputs, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def unknown(self, number):
        """A list of one number from -8 to 8 that the compiler cannot know."""
        given = self.node("Reshape", self.input(np.array([[number]])), self.constant([1]))
        return self.node("Max", self.node("Min", given, self.constant([8])), self.constant([-8]))

    def step(self, name, x):
        pick, constant, node = self.rng.integers, self.constant, self.node
        axis = int(pick(x.ndim))
        size = x.shape[axis]
        match pick(12):
            case 0 | 1:
                keep = self.rng.random((1, size + 2)) < 0.7
                flags = node("Squeeze", self.input(keep), constant([0]))
                return node("Compress", name, flags, axis=axis), x.compress(keep[0, :size], axis)
            case 2:
                order = self.rng.permutation(x.ndim).tolist()
                return node("Transpose", name, perm=order), x.transpose(order)
            case 3:
                start, end = pick(-min(size, 8), 4), pick(-8, 9)
                step = self.rng.choice([1, 1, 2, -1, -2])
                ends = [self.unknown(n) if pick(2) else constant([n]) for n in (start, end)]
                cut = (slice(None),) * axis + (slice(start, end, step),)
                return node("Slice", name, *ends, constant([axis]), constant([step])), x[cut]
            case 4:
                twice = np.concatenate([x, -x], axis)
                return node("Concat", name, node("Neg", name), axis=axis), twice
            case 5:
                total = node("ReduceSum", name, constant([axis]))
                return node("Sub", name, total), x - x.sum(axis, keepdims=True)
            case 6:
                rows = int(np.prod(x.shape[:axis])), int(np.prod(x.shape[axis:]))
                return node("Flatten", name, axis=axis), x.reshape(rows)
            case 7:
                turned = node("Reshape", node("Transpose", name), node("Shape", name), allowzero=1)
                return node("Add", name, turned), x + x.T.reshape(x.shape)
            case 8:
                return node("CumSum", name, constant(axis)), x.cumsum(axis)
            case 9:
                repeats = pick(1, 3, x.ndim)
                return node("Tile", name, constant(repeats)), np.tile(x, repeats)
            case 10:
                pads = pick(0, 3, (2, x.ndim))
                return node("Pad", name, constant(pads.ravel())), np.pad(x, pads.T)
            case _:
                least = node("ReduceMin", name, constant([axis]))
                wide = node("Expand", least, node("Shape", name))
                return wide, np.broadcast_to(x.min(axis, keepdims=True, initial=np.inf), x.shape)

    def save(self, folder):
        x = self.rng.integers(-4, 5, self.rng.integers(1, 5, self.rng.integers(2, 4)))
        x = x.astype(np.float32)
        name = self.input(x)
        for _ in range(5):
            name, x = self.step(name, x)
        ports = [
            helper.make_tensor_value_info(port, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape)
            for port, v in self.inputs.items()
        ]
        result = helper.make_empty_tensor_value_info(name)
        graph = helper.make_graph(self.nodes, "g", ports, [result], self.constants)
        data = folder / "test_data_set_0"
        data.mkdir(parents=True)
        opsets = [helper.make_opsetid("", 18)]
        onnx.save(helper.make_model(graph, opset_imports=opsets), folder / "model.onnx")
        for index, value in enumerate(self.inputs.values()):
            onnx.save_tensor(numpy_helper.from_array(value), data / f"input_{index}.pb")
        onnx.save_tensor(numpy_helper.from_array(x), data / "output_0.pb")


def test_random_chains(rocm_graph, tmp_path):
    with np.errstate(invalid="ignore"):
        for seed in SEEDS:
            Chain(seed).save(tmp_path / str(seed))
    assert "Fixed" not in rocm_graph("verify", "--ir-only", "--force-rewrites", tmp_path).stdout
    rocm_graph("verify", "--emulate", *(tmp_path / str(seed) for seed in SEEDS[::25]))
