"""The Python package, on the emulator and the mock GPU."""

import contextlib
import gc
import os
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx.parser
import pytest

import rocm_graph
from rocm_graph import _dlpack

LOOKUP = """g(float[n, 8] table, int64[3] rows) => (float[3, 8] picked, float[n, 8] doubled) {
  picked = Gather(table, rows) doubled = Add(table, table) }"""
APPEND = """g(float[2, n, 4] past, float[2, 1, 4] x) => (float[2, m, 4] present) {
  y = Neg(x) present = Concat<axis = 1>(past, y) }"""
TABLE = np.arange(40, dtype=np.float32).reshape(5, 8)
ROWS = np.array([4, 0, 2])

pytestmark = pytest.mark.usefixtures("tools")


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}')


def emulated(graph, folder, **options):
    package = rocm_graph.compile(parse(graph), folder / "m.rxp", target="gfx942", **options)
    return rocm_graph.load(package, emulate=True)


@pytest.fixture(scope="module")
def package(tools, tmp_path_factory):
    path = tmp_path_factory.mktemp("python") / "lookup.rxp"
    return rocm_graph.compile(parse(LOOKUP), path, target=["gfx942", "gfx1100"], dims={"n": 5})


@pytest.fixture(scope="module")
def model(package):
    return rocm_graph.load(package, emulate="gfx1100")


class Foreign:
    """An array of some other library, which speaks only DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def assert_looked_up(outputs, table=TABLE, rows=ROWS):
    np.testing.assert_array_equal(outputs[0], table[rows], strict=True)
    np.testing.assert_array_equal(outputs[1], 2 * table, strict=True)


def test_ports_are_described(model, package):
    assert model.target == "gfx1100"
    assert model.inputs[1] == rocm_graph.Port("rows", "int64", (3,))
    assert [port.name for port in model.outputs] == ["picked", "doubled"]
    assert [each["target"] for each in rocm_graph.inspect(package)["targets"]] == [
        "gfx942",
        "gfx1100",
    ]


def test_inputs_go_in_order_or_by_name_in_any_layout(model):
    first = model(TABLE, ROWS)
    assert_looked_up(model(np.asfortranarray(-TABLE), rows=ROWS[::-1]), -TABLE, ROWS[::-1])
    assert_looked_up(model.run({"rows": [1, 1, 3], "table": TABLE}), rows=[1, 1, 3])
    assert_looked_up(first)


@pytest.mark.parametrize(
    ("inputs", "named", "cause"),
    [
        ((TABLE,), {}, "a list of 2 inputs"),
        ((TABLE,), {"row": ROWS}, r"inputs to name are \['rows'\]"),
        ((TABLE, ROWS), {"rows": ROWS}, "inputs to name"),
        ((TABLE.astype(np.float64), ROWS), {}, "'table' must be float32"),
        ((TABLE.astype(">f4"), ROWS), {}, "'table' must be float32"),
        ((TABLE.ravel(), ROWS), {}, "of rank 2"),
        ((TABLE[:4], ROWS), {}, "table"),
        ((Foreign(TABLE[::-1]), Foreign(ROWS)), {}, "'table' must be row-major"),
        ((Foreign(np.zeros(41, np.float32)[1:].reshape(5, 8)), Foreign(ROWS)), {}, "aligned"),
        ((Foreign(TABLE), [0, 1, 2]), {}, "'rows' must be an array on"),
    ],
)
def test_bad_inputs_are_refused(model, inputs, named, cause):
    with pytest.raises(rocm_graph.Error, match=cause):
        model(*inputs, **named)


def test_an_index_out_of_range_fails_that_run_alone(model):
    bad, out = np.array([0, 5, 0]), [Foreign(TABLE[:3].copy()), Foreign(TABLE.copy())]
    with pytest.raises(rocm_graph.Error, match="out of range"):
        model(TABLE, bad)
    with pytest.raises(rocm_graph.Error, match="out of range"):
        model.run([Foreign(TABLE), Foreign(bad)], out=out, stream=0)
    model.run([Foreign(TABLE), Foreign(bad)], out=out, stream=0, check=False)
    with pytest.raises(rocm_graph.Error, match="out of range"):
        model.wait()
    assert_looked_up(model(TABLE, ROWS))


def test_dlpack_outputs_outlive_their_model(package):
    outputs = rocm_graph.load(package, emulate=True)(Foreign(TABLE), Foreign(ROWS))
    arrays = [np.from_dlpack(output) for output in outputs]
    del outputs
    gc.collect()
    assert_looked_up(arrays)


def test_outputs_are_written_in_place_if_they_fit(model):
    picked, doubled = np.zeros((3, 8), np.float32), np.zeros_like(TABLE)
    inputs = [Foreign(TABLE), Foreign(ROWS)]
    model.run(inputs, out=[Foreign(picked), Foreign(doubled)])
    assert_looked_up([picked, doubled])
    for out, cause in [
        ([picked, TABLE], "'doubled' overlaps 'table'"),
        ([doubled[2:], doubled], "'picked' overlaps 'doubled'"),
        ([picked, picked.copy()], r"'doubled' must be float32\[5, 8\]"),
    ]:
        with pytest.raises(rocm_graph.Error, match=cause):
            model.run(inputs, out=list(map(Foreign, out)))


def test_a_bound_run_reads_its_inputs_anew(model):
    table = TABLE.copy()
    bound = model.bind([Foreign(table), Foreign(ROWS)])
    for _ in range(2):
        table += 1
        bound()
        bound.wait()
        assert_looked_up(list(map(np.from_dlpack, bound.outputs)), table)
    with pytest.raises(rocm_graph.Error, match="cannot be read in place"):
        model.bind([TABLE, ROWS])


def test_threads_share_a_model(model):
    with ThreadPoolExecutor(4) as pool:
        for k, outputs in enumerate(pool.map(lambda k: model(TABLE + k, ROWS), range(24))):
            assert_looked_up(outputs, TABLE + k)


def test_threads_on_one_stream_get_their_own_shapes(tmp_path, monkeypatch):
    model = emulated("g(float[8] x) => (int64[1, n] y) { y = NonZero(x) }", tmp_path)
    wait, both_queued = model._session.wait, threading.Barrier(2, timeout=0.2)

    def wait_for_a_rival(stream):
        with contextlib.suppress(threading.BrokenBarrierError):
            both_queued.wait()
        wait(stream)

    def count(n):
        return model(Foreign(np.float32(np.arange(8) < n)))[0].shape[1]

    monkeypatch.setattr(model._session, "wait", wait_for_a_rival)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(count, (2, 5))) == [2, 5]


def test_an_output_may_be_listed_twice(tmp_path):
    model = emulated("g(float[5, 8] x) => (float[5, 8] y, float[5, 8] y) { y = Neg(x) }", tmp_path)
    np.testing.assert_array_equal(model(TABLE), [-TABLE, -TABLE])


def test_ranges_take_any_size_within_them(tmp_path):
    model = emulated(LOOKUP, tmp_path, dims={"n": (3, 8)}, constants={"rows": [2, 0, 1]})
    assert model.ranges == {"n": (3, 8)}
    table = np.arange(72, dtype=np.float32).reshape(9, 8)
    for n in (3, 8, 5):
        assert_looked_up(model(table[:n]), table[:n], [2, 0, 1])
    with pytest.raises(rocm_graph.Error, match="9"):
        model(table)


def test_a_cache_that_grows_in_place(tmp_path):
    model = emulated(APPEND, tmp_path, dims={"n": (0, 7)}, flags=["--cache-in-place"])
    steps, cache = np.arange(24, dtype=np.float32).reshape(2, 3, 4), np.zeros((2, 0, 4), np.float32)
    for n in range(3):
        (cache,) = model(cache, -steps[:, n : n + 1])
        np.testing.assert_array_equal(cache, steps[:, : n + 1])
    with pytest.raises(rocm_graph.Error, match="'past' grows in place"):
        model(Foreign(steps), Foreign(steps[:, :1].copy()))


def test_scalars_narrow_floats_replaced_weights_and_sizes_that_depend_on_data(tmp_path):
    graph = """g(bfloat16[4] x, float scale, float[4] w) => (float[4] y, int64[1, k] places)
      <float[4] w = {1, 1, 1, 1}> {
      f = Cast<to = 1>(x) s = Mul(f, scale) y = Mul(s, w) places = NonZero(y) }"""
    model, x = emulated(graph, tmp_path), np.array([0, 1.5, 0, 2], ml_dtypes.bfloat16)
    assert [a.tolist() for a in model(x, np.float32(2))] == [[0, 3, 0, 4], [[1, 3]]]
    model.replace_weights({"w": np.float32([1, 0, 1, -1])})
    assert [a.tolist() for a in model(x, np.float32(2))] == [[0, 0, 0, -4], [[3]]]
    with pytest.raises(rocm_graph.Error, match="not one of the replaceable"):
        model.replace_weights({"w": np.float32([1, 2])})


def test_packed_ports_are_refused(tmp_path):
    model = emulated("g(int4[4] x) => (float[4] y) { y = Cast<to = 1>(x) }", tmp_path)
    with pytest.raises(rocm_graph.Error, match="'x' is int4, which is packed"):
        model(np.zeros(4, ml_dtypes.int4))


def test_the_compilers_refusal_is_raised(tmp_path):
    with pytest.raises(rocm_graph.CompileError, match="unbound dimensions: 'n'"):
        emulated(LOOKUP, tmp_path)


def test_a_gpu_that_is_missing_is_an_error(package):
    with pytest.raises(rocm_graph.Error, match="no GPU"):
        rocm_graph.load(package, device=1000)


def test_a_gpus_arrays_are_asked_for_on_the_stream_of_the_run(tools, package):
    script = f"""
        import sys, numpy as np, rocm_graph
        from rocm_graph._dlpack import tensor_in

        class OnGpu:
            def __init__(self, array): self.array = array
            def __dlpack_device__(self): return {_dlpack.ROCM}, 0
            def __dlpack__(self, stream):
                print(stream)
                return self.array.__dlpack__()

        model = rocm_graph.load(sys.argv[1])
        inputs = [OnGpu(np.zeros((5, 8), np.float32)), OnGpu(np.zeros(3, np.int64))]
        model.run(inputs, stream=4096)
        tensor = tensor_in(capsule := model.run(inputs)[0].__dlpack__())
        print(rocm_graph.gpu_target(), tensor.device_type, tensor.code, tensor.shape[:2])"""
    environment = os.environ | {
        "LD_LIBRARY_PATH": str(tools.parent / "test" / "mock-gpu"),
        "PYTHONPATH": str(Path(rocm_graph.__file__).parents[1]),
    }
    command = [sys.executable, "-c", textwrap.dedent(script), package]
    printed = subprocess.check_output(command, env=environment, text=True)
    assert printed == "4096\n4096\n0\n0\ngfx942 10 2 [3, 8]\n"
