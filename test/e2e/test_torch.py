"""PyTorch's tensors and `torch.compile`, on the emulator."""

import copy
import logging

import pytest
from test_python import APPEND, parse

import rocm_graph

torch = pytest.importorskip("torch", reason="PyTorch is too large for ./dev to install")
from rocm_graph.dynamo import FallbackWarning, _export, _operators, backend  # noqa: E402

aten, nn = torch.ops.aten, torch.nn

pytestmark = pytest.mark.filterwarnings("error::rocm_graph.dynamo.FallbackWarning")


@pytest.fixture(autouse=True)
def inference(tools, caplog):
    torch.compiler.reset()
    torch.manual_seed(0)
    caplog.set_level(logging.INFO, "rocm_graph")
    with torch.no_grad():
        yield


def compiled(function, dynamic=None, **options):
    """Unverified, so that a wrong result fails a test."""
    options = {"emulate": "gfx942", "verify": False} | options
    return torch.compile(function, backend=backend, dynamic=dynamic, options=options)


def pieces(caplog):
    return [record.getMessage() for record in caplog.records if record.name == "rocm_graph"]


def assert_same(ours, eager, *inputs):
    torch.testing.assert_close(ours(*inputs), eager(*inputs), check_stride=True, equal_nan=True)


def test_a_loaded_model_takes_tensors_in_any_layout(tmp_path):
    graph = "g(float[2, 4] x) => (float[2, 4] y) { y = Neg(x) }"
    package = rocm_graph.compile(parse(graph), tmp_path / "m.rxp", target="gfx942")
    model, pool = rocm_graph.load(package, emulate=True), torch.randn(9)
    for x in (pool[:8].view(2, 4), pool[1:].view(2, 4), pool[:8].view(4, 2).T):
        assert torch.equal(model(x)[0], -x)
    model.run([x], out=[y := torch.empty(2, 4)])
    assert torch.equal(y, -x)
    with pytest.raises(rocm_graph.Error, match="must be contiguous"):
        model.run([x], out=[torch.empty(4, 2).T])


def test_a_cache_is_copied_once_and_then_grows_in_place(tmp_path):
    options = {"dims": {"n": (0, 7)}, "flags": ["--cache-in-place"]}
    package = rocm_graph.compile(parse(APPEND), tmp_path / "m.rxp", target="gfx942", **options)
    model, steps = rocm_graph.load(package, emulate=True), torch.randn(2, 4, 4)
    for start in (0, 1):
        cache, addresses = steps[:, :start].clone(), set()
        for n in range(start, 4):
            (cache,) = model(cache, -steps[:, n : n + 1])
            assert torch.equal(cache, steps[:, : n + 1])
            addresses.add(cache.data_ptr())
        assert len(addresses) == 1


def network():
    layers = nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Linear(16, 3)
    return nn.Sequential(*layers).eval()


def test_changed_weights_count_and_the_export_is_cached(caplog, monkeypatch):
    model, x = network(), torch.randn(2, 2, 4, 4)
    ours = compiled(model, verify=True)
    assert_same(ours, model, x)
    model[0].weight.data.mul_(2)
    model[1].running_mean.add_(1)
    assert_same(ours, model, x)
    assert len(pieces(caplog)) == 1

    torch.compiler.reset()
    monkeypatch.setattr(torch.onnx, "export", None)
    assert_same(compiled(other := network()), other, x)


def test_frozen_weights_are_each_instances_own_and_thaw_when_changed(caplog):
    first, second, x = network(), network(), torch.randn(2, 2, 4, 4)
    ours = compiled(first, freeze=True)
    assert_same(ours, first, x)
    assert_same(compiled(second, freeze=True), second, x)
    first.load_state_dict(second.state_dict())
    with pytest.warns(FallbackWarning, match="changed after freezing"):
        assert_same(ours, second, x)
    assert [line.split()[-3] for line in pieces(caplog)] == ["8", "8", "0"]


def fused_step(model):
    model[0].weight.grad = torch.ones_like(model[0].weight)
    torch.optim.SGD([model[0].weight], 0.5, fused=True).step()


CHANGES = {
    "data": lambda model: model[0].weight.data[3, 1, 2, 2].neg_(),
    "new data": lambda model: setattr(model[1].weight, "data", model[1].bias.data),
    "fused optimiser": fused_step,
    "statistics": lambda model: model.train()(torch.randn(2, 2, 4, 4)) is model.eval(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_frozen_weights_thaw_on_changes_that_no_version_counts(change):
    model, x = network(), torch.randn(2, 2, 4, 4)
    model[1].num_batches_tracked = None
    # Each must notice, whichever looks first.
    twins = compiled(model, freeze=True), compiled(lambda x: model(x), freeze=True)
    for ours in twins * 2:
        assert_same(ours, model, x)
        model[0].weight.data_ptr()
    CHANGES[change](model)
    assert_same(compiled(lambda x: model(x + 0), freeze=True), model, x)
    for ours in twins:
        with pytest.warns(FallbackWarning, match="changed after freezing"):
            assert_same(ours, model, x)


def test_weights_made_in_inference_mode_or_by_numpy_may_change_too():
    with torch.inference_mode():
        layer, x = nn.Linear(4, 2), torch.randn(3, 4)
        bias = layer.bias.numpy().copy()
        layer.bias = nn.Parameter(torch.from_numpy(bias))
        assert_same(ours := compiled(layer, freeze=True), layer, x)
        bias += 1
        assert_same(ours, layer, x)
        layer.weight.add_(1)
        with pytest.warns(FallbackWarning, match="changed after freezing"):
            assert_same(ours, layer, x)


def test_graphs_that_differ_in_a_constant_have_entries_of_their_own():
    for factor in (2.0, 3.0):
        torch.compiler.reset()

        def scale(x, factor=factor):
            return x * factor + torch.tensor([1.0, factor])

        assert_same(compiled(scale), scale, torch.randn(2))


def test_mutation_and_aliasing_are_as_in_pytorch(caplog):
    def function(x, y):
        x.mul_(2)
        z = x + y
        return x[0], z, z.T

    pool = torch.randn(3, 4)
    twin = pool.clone()
    with pytest.warns(FallbackWarning, match="as_strided"):
        got = compiled(function)(pool[:2], pool[1:])
    want = function(twin[:2], twin[1:])
    for row, z, _ in (got, want):
        row.zero_()
        z.add_(1)
    torch.testing.assert_close((got, pool), (want, twin), check_stride=True)
    assert pieces(caplog)


def test_strides_and_alignment(caplog):
    def function(a, b, c):
        return a.sin(), a + b + c

    a = torch.randn(2, 3, 4, 4).contiguous(memory_format=torch.channels_last)
    assert_same(compiled(function), function, a, torch.randn(8)[::2], torch.randn(5)[1:])
    assert len(pieces(caplog)) == 1


def test_shapes_may_change(caplog):
    def function(x):
        return x.softmax(0).reshape(-1) * x.shape[0]

    ours = compiled(function, dynamic=True)
    for rows in (3, 5, 3):
        assert_same(ours, function, torch.randn(rows, 4))
    assert len(pieces(caplog)) == 2


def test_autocast():
    layer, x = nn.Linear(8, 8), torch.randn(4, 8)
    with torch.autocast("cpu", torch.bfloat16):
        assert_same(compiled(layer, freeze=True), layer, x)


@pytest.mark.parametrize("index", [5, -1])
def test_an_index_that_pytorch_refuses_is_a_fault(index):
    table = nn.Embedding(5, 4)
    ours = compiled(table)
    assert_same(ours, table, torch.tensor([0, 4]))
    with pytest.raises(rocm_graph.Error, match="out of range"):
        ours(torch.tensor([0, index]))


def test_attention_with_grouped_heads_and_a_row_that_is_all_masked():
    def function(q, k, v, mask):
        attend = nn.functional.scaled_dot_product_attention
        return attend(q, k, v, mask, enable_gqa=True), attend(k, v, v, is_causal=True, scale=0.3)

    mask = torch.rand(5, 6) > 0.3
    mask[2] = False
    inputs = torch.randn(1, 4, 5, 8), torch.randn(1, 2, 6, 8), torch.randn(1, 2, 6, 8), mask
    assert_same(compiled(function), function, *inputs)


def test_operators_that_the_exporter_translates_naively_hold_for_extreme_values(caplog):
    def function(x, y, i, j):
        smooth = x.log1p(), x.expm1(), nn.functional.logsigmoid(x), x.sign()
        sums = torch.logaddexp(x, y), torch.logaddexp2(x, y)
        divided = [torch.div(i, j, rounding_mode=mode) for mode in ("floor", "trunc")]
        narrow = x.half() * 1e5, j.half().sum()
        return *smooth, *sums, x % 0.1, x // 0.1, i % j, *divided, *narrow, x.erfc()

    x = torch.tensor([0, 1e-10, -1e-6, 0.4, 1, -1, 9, 200, -120, torch.inf, -torch.inf, torch.nan])
    i, j = torch.tensor([7, -7, 2**40 + 1, -(2**40) - 3]), torch.tensor([-2, 2, 1, 7])
    inputs = x, x.roll(1).masked_fill(x.isinf(), -torch.inf), i, j
    with pytest.warns(FallbackWarning, match="erfc.* fails for some values"):
        got = compiled(function)(*inputs)
    torch.testing.assert_close(got, function(*inputs), rtol=2e-6, atol=1e-37, equal_nan=True)
    assert len(pieces(caplog)) == 1


def test_a_view_that_data_chooses_stays_with_pytorch():
    def function(x, row):
        return x[x > 0][0] * 2, x[row.item()] * 2

    ours = torch.compile(function, backend=backend, fullgraph=True, options={"emulate": "gfx942"})
    with pytest.warns(FallbackWarning):
        assert_same(ours, function, torch.tensor([-1.0, 3, 4]), torch.tensor(2))


def test_the_operators_of_gpu_traces_have_portable_forms():
    q, k, v = torch.randn(3, 1, 2, 4, 8)
    bias, scale, shift, mean, variance = torch.randn(1, 2, 4, 4), *torch.rand(4, 2)
    call = _operators.Portable(torch.fx.symbolic_trace(lambda: None)).call_function
    want = nn.functional.scaled_dot_product_attention(q, k, v, bias)
    for attention in ("efficient", "cudnn"):
        target = getattr(aten, f"_scaled_dot_product_{attention}_attention").default
        torch.testing.assert_close(call(target, (q, k, v, bias, False), {})[0], want)
    want = nn.functional.batch_norm(q, mean, variance, scale, shift, eps=0.5)
    for target in (aten.cudnn_batch_norm.default, aten.miopen_batch_norm.default):
        got = call(target, (q, scale, shift, mean, variance, False, 0.1, 0.5), {})[0]
        torch.testing.assert_close(got, want)


def test_what_cannot_be_compiled_stays_with_pytorch(caplog):
    def function(x):
        return (torch.special.i1(x.sin()) + torch.rand(4)).cos()

    ours, x = compiled(function), torch.randn(4)
    with pytest.warns(FallbackWarning) as warned:
        torch.manual_seed(1)
        got = ours(x)
    torch.manual_seed(1)
    torch.testing.assert_close(got, function(x))
    said = [str(each.message) for each in warned if each.category is FallbackWarning]
    assert [line.split()[2] for line in said] == ["aten.rand.default", "aten.special_i1.default"]
    assert len(pieces(caplog)) == 2


def test_a_wrong_translation_is_dropped(monkeypatch):
    graph = "g(float[4] x0) => (float[4] y) { y = Cos(x0) }"
    monkeypatch.setattr(_export, "onnx_of", lambda _: parse(graph).SerializeToString())
    with pytest.warns(FallbackWarning, match="far from PyTorch's"):
        assert_same(compiled(lambda x: x.sin(), verify=True), torch.sin, torch.randn(4))


def test_gradients_and_the_cpu_stay_with_pytorch(caplog):
    layer, x = nn.Linear(4, 2), torch.randn(3, 4)
    twin = copy.deepcopy(layer)
    with torch.enable_grad(), pytest.warns(FallbackWarning, match="needs gradients"):
        compiled(layer)(x).sum().backward()
        twin(x).sum().backward()
    torch.testing.assert_close(layer.weight.grad, twin.weight.grad)
    with pytest.warns(FallbackWarning, match="does not run on cuda"):
        assert_same(compiled(layer, emulate=None), layer, x)
    assert not pieces(caplog)
