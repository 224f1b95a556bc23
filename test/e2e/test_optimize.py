"""rocm-graph optimize, and the plugin that it writes."""

import copy
import json
import os
import shutil
import subprocess
import sys
import tomllib
import warnings
from pathlib import Path

import pytest
from traces import TorchTrace, decoder, tensor

from rocm_graph import Error

ROOT = Path(__file__).resolve().parents[2]


def kernels_in(folder):
    manifest = json.loads((folder / "plugin/rocm_graph_plugin/kernels.json").read_text())
    return [(each["operator"], each["row"], each["rows"]) for each in manifest["kernels"]]


@pytest.fixture(scope="module")
def optimized(tools, tmp_path_factory):
    """The folder, and what was printed."""
    folder = tmp_path_factory.mktemp("optimized")
    trace = decoder(TorchTrace()).save(folder / "trace.json")
    command = [tools / "rocm-graph", "optimize", trace, "-o", folder, "--no-aiter", "--max-rows=0"]
    hidden = os.environ | {"HIP_VISIBLE_DEVICES": "-1", "CUDA_VISIBLE_DEVICES": "-1"}
    return folder, subprocess.run(command, env=hidden, capture_output=True, check=True).stdout


def test_aiter_comes_first(rocm_graph, tmp_path):
    rocm_graph("analyze", decoder(TorchTrace()).save(tmp_path / "trace.json"), "-o", tmp_path)
    text = rocm_graph("optimize", tmp_path).stdout
    for function in "rmsnorm2d_fwd_with_add", "rope_cached_fwd", "silu_and_mul":
        assert f"aiter.{function}" in text
    assert "set VLLM_ROCM_USE_AITER=1, VLLM_ROCM_USE_AITER_RMSNORM=1, " in text
    assert not (tmp_path / "plugin").exists()


def test_each_idiom_gets_a_verified_kernel(optimized):
    folder, text = optimized
    assert kernels_in(folder) == [
        ("add_rms_norm", [32], [6, 6]),
        ("batched_rotary", [2, 2, 16], [3, 3]),
        ("rms_norm", [32], [6, 6]),
        ("rotary", [2, 16], [6, 6]),
        ("silu_and_mul", [48], [6, 6]),
        ("silu_mul", [48], [6, 6]),
    ]
    assert text.count(b"kept, not timed") == 6
    project = tomllib.loads((folder / "plugin/pyproject.toml").read_text())["project"]
    assert project["entry-points"]["vllm.general_plugins"]


def test_a_kernel_that_gives_wrong_results_is_dropped(rocm_graph, tools, tmp_path, monkeypatch):
    """The mock of the GPU computes nothing."""
    trace = TorchTrace().call("_C::silu_and_mul", 50, tensor(6, 48), tensor(6, 96))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tools.parent / "test/mock-gpu"))
    flags = "-o", tmp_path, "--no-aiter", "--seconds=0", "--max-rows=0"
    text = rocm_graph("optimize", trace.save(tmp_path / "t.json"), *flags, expect=1).stdout
    assert "dropped: wrong" in text
    assert kernels_in(tmp_path) == []


@pytest.mark.parametrize(("microseconds", "outcome"), [(20, "kept"), (80, "dropped: slower")])
def test_only_a_faster_kernel_is_kept(
    rocm_graph, tools, tmp_path, monkeypatch, microseconds, outcome
):
    """The mock of the GPU runs the kernel, and reports the planned time."""
    trace = TorchTrace().call("_C::silu_and_mul", 50, tensor(6, 48), tensor(6, 96))
    (tmp_path / "plan.json").write_text(json.dumps([["", microseconds, None]]))
    (timings := tmp_path / "timings.json").write_text("of an earlier plugin")
    (store := tools.parent / "test/mock-clang").mkdir(exist_ok=True)
    for name, value in {
        "LD_LIBRARY_PATH": tools.parent / "test/mock-gpu",
        "MOCK_GPU_EMULATES": 1,
        "MOCK_CLANG_STORE": store,
        "MOCK_CLANG_HEADERS": ROOT / "codegen/device",
        "ROCM_GRAPH_CLANG": shutil.copy(ROOT / "test/e2e/mock_clang.py", tmp_path),
        "XDG_CACHE_HOME": tmp_path / "cache",
    }.items():
        monkeypatch.setenv(name, str(value))
    flags = "-o", tmp_path, "--no-aiter", "--seconds=0", "--max-rows=0"
    text = rocm_graph("optimize", trace.save(tmp_path / "t.json"), *flags).stdout
    assert f" {outcome}\n" in text
    assert bool(kernels_in(tmp_path)) == timings.exists() == (outcome == "kept")
    if timings.exists():
        assert "2.500x" in rocm_graph("gate", timings).stdout


def test_a_folder_that_analyze_did_not_write_is_refused(rocm_graph, tmp_path):
    assert "bottlenecks.json" in rocm_graph("optimize", tmp_path, expect=2).stderr
    (tmp_path / "bottlenecks.json").write_text('{"version": 1}')
    assert "not as `rocm-graph analyze`" in rocm_graph("optimize", tmp_path, expect=2).stderr
    assert "give -o" in rocm_graph("optimize", tmp_path / "bottlenecks.json", expect=2).stderr


def test_a_model_is_analyzed_and_compiled(rocm_graph, tmp_path):
    rocm_graph("optimize", ROOT / "examples/classifier/model.onnx", "-o", tmp_path, "--seconds=0")
    summary = json.loads((tmp_path / "analysis_summary.json").read_text())
    package = json.loads(rocm_graph("inspect", tmp_path / "model.rxp", "--json").stdout)
    assert len(package["kernels"]) == summary["kernel_count"]


@pytest.fixture
def torch():
    module = pytest.importorskip("torch", reason="PyTorch is too large for ./dev to install")
    module.manual_seed(0)
    with module.no_grad():
        yield module


@pytest.fixture
def replace(torch):
    from rocm_graph import replace

    return replace


@pytest.fixture
def kernels(optimized, replace):
    return replace.Kernels(optimized[0] / "plugin/rocm_graph_plugin", emulate=True)


def language_model(torch, family, monkeypatch):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 32, "intermediate_size": 48, "head_dim": 16, "vocab_size": 50}
    counts = {"num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 2}
    config = transformers.AutoConfig.for_model(family, **sizes, **counts, pad_token_id=0)
    model = transformers.AutoModel.from_config(config, dtype=torch.bfloat16).eval()
    for weight in model.parameters():
        weight.normal_(0, 0.3)
    source = sys.modules[type(model).__module__]
    monkeypatch.setattr(source, "apply_rotary_pos_emb", source.apply_rotary_pos_emb)
    return model


def test_a_decoder_gives_the_same_outputs(torch, replace, kernels, monkeypatch):
    warnings.simplefilter("error", replace.ReplacementWarning)
    model, ids = language_model(torch, "qwen2", monkeypatch), torch.randint(50, (2, 3))
    expected, longer = (model(x)[0] for x in (ids, ids.repeat(1, 2)))
    replacements = replace.in_model(model, kernels)
    torch.testing.assert_close(model(ids)[0], expected)
    assert [each.calls for each in replacements] == [1] * 7 + [2]
    torch.testing.assert_close(copy.deepcopy(model)(ids)[0], expected)
    # No kernel has these rows, and none has a gradient.
    assert torch.equal(model(ids.repeat(1, 2))[0], longer)
    with torch.enable_grad():
        model(ids)[0].sum().backward()
    assert all(weight.grad is not None for weight in model.parameters())


@pytest.mark.parametrize(("family", "part"), [("gemma", "norm"), ("cohere", "rotary")])
def test_a_look_alike_is_left_alone(torch, replace, kernels, monkeypatch, family, part):
    """Gemma's norm adds 1 to its weight. Cohere turns neighbours, which position 0 hides."""
    model, ids = language_model(torch, family, monkeypatch), torch.randint(50, (6, 1))
    expected = model(ids)[0]
    replacements = replace.in_model(model, kernels)
    with pytest.warns(replace.ReplacementWarning, match="gives other results"):
        torch.testing.assert_close(model(ids)[0], expected)
    assert all(each.enabled == (part not in each.name) for each in replacements)


@pytest.mark.parametrize("tables", [1, 2])
@pytest.mark.parametrize("is_by_token", [True, False])
def test_rotary_takes_any_layout(torch, kernels, tables, is_by_token):
    x = torch.randn(2, 3, 2, 16).bfloat16().transpose(1, 2)
    x = x if is_by_token else x.contiguous()
    cos, sin = torch.randn(2, tables, 3, 16).bfloat16()
    with torch.profiler.profile(acc_events=True) as profiler:
        y = kernels.rotary(x, cos, sin)
    turned = torch.cat([-x[..., 8:], x[..., :8]], -1)
    torch.testing.assert_close(y, x * cos[:, None] + turned * sin[:, None])
    assert all("empty" in event.name for event in profiler.events()) == is_by_token


@pytest.fixture
def layer(torch, replace, kernels, monkeypatch):
    """One whose norm and MLP have been checked, and an input."""
    layer, x = language_model(torch, "qwen2", monkeypatch).layers[0], torch.randn(6, 32).bfloat16()
    replace.in_model(layer, kernels)
    # No rows check nothing.
    layer.mlp(x[:0])
    layer.mlp(layer.input_layernorm(x))
    assert layer.mlp.forward.calls == layer.input_layernorm.forward.calls == 1
    return layer, x


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace")
def test_what_records_operators_gets_the_original(torch, layer):
    from torch.fx.experimental.proxy_tensor import make_fx

    norm, x = layer[0].input_layernorm.requires_grad_(False), layer[1]
    for recorded in (
        torch.jit.trace(lambda x: norm(x), x, check_trace=False),
        make_fx(lambda x: norm(x))(x),
        lambda x: torch.vmap(norm)(x[None])[0],
    ):
        assert torch.equal(recorded(x + 1), norm.forward.original(x + 1))


def test_a_change_after_the_check_is_followed(torch, layer):
    mlp, x = layer[0].mlp, layer[1]
    with mlp.act_fn.register_forward_hook(lambda _module, _inputs, y: y * 0):
        assert not mlp(x).any()
    mlp.act_fn = torch.nn.ReLU()
    assert torch.equal(mlp(x), mlp.forward.original(x))


def test_each_kind_of_call_is_checked(torch, replace, kernels):
    class OddRMSNorm(torch.nn.RMSNorm):
        def forward(self, x, residual=None):
            y = super().forward(x) * (2 if self.training else 1)
            return y if residual is None else (y, residual)

    x = torch.randn(6, 32).bfloat16()
    for is_training, inputs in (False, [x, x]), (True, [x]):
        norm = OddRMSNorm(32, 1e-6, dtype=torch.bfloat16).eval()
        (replacement,) = replace.in_model(norm, kernels)
        norm(x)
        assert replacement.calls == 1
        with pytest.warns(replace.ReplacementWarning, match="gives other results"):
            norm.train(is_training)(*inputs)


def test_weights_of_zero_prove_nothing(torch, replace, kernels):
    norm = torch.nn.RMSNorm(32, 1e-6, dtype=torch.bfloat16)
    norm.weight.zero_()
    replace.in_model(norm, kernels)
    with pytest.warns(replace.ReplacementWarning, match="no values to compare"):
        norm(torch.randn(6, 32).bfloat16())
    norm.bias = torch.nn.Parameter(torch.zeros(32))
    assert replace.in_model(norm, kernels) == []


def test_the_operators(torch, replace, kernels):
    replace.define_operators(kernels)
    x, residual, weight, packed = (
        torch.randn(shape).bfloat16() for shape in ((6, 32), (6, 32), 32, (2, 3, 96))
    )
    y, total = torch.ops.rocm_graph.add_rms_norm(x, residual, weight, 1e-6)
    assert torch.equal(total, x + residual)
    torch.testing.assert_close(y, torch.nn.functional.rms_norm(total, [32], weight, 1e-6))
    gate, up = packed.chunk(2, -1)
    gated = torch.compile(torch.ops.rocm_graph.silu_and_mul, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(gated(packed), torch.nn.functional.silu(gate) * up)
    with pytest.raises(Error, match="no rms_norm for"):
        torch.ops.rocm_graph.rms_norm(x[:5], weight, 1e-6)


def test_a_second_kernel_serves_other_numbers_of_rows(rocm_graph, tmp_path, torch, replace):
    trace = TorchTrace().call("_C::silu_and_mul", 50, tensor(6, 48), tensor(6, 96))
    rocm_graph(
        "optimize", trace.save(tmp_path / "t.json"), "-o", tmp_path, "--no-aiter", "--max-rows=200"
    )
    assert [rows for *_, rows in kernels_in(tmp_path)] == [[6, 6], [1, 200]]
    kernels = replace.Kernels(tmp_path / "plugin/rocm_graph_plugin", emulate=True)
    gate, up = (x := torch.randn(101, 96).bfloat16()).chunk(2, -1)
    torch.testing.assert_close(kernels.silu_and_mul(x), torch.nn.functional.silu(gate) * up)
    assert kernels.silu_and_mul(x[:0]) is None


def test_vllm_builds_its_layers_with_replacements(torch, replace, kernels, monkeypatch):
    config = pytest.importorskip("vllm.config")
    from vllm.model_executor.layers.activation import SiluAndMul
    from vllm.model_executor.layers.layernorm import RMSNorm

    replace.in_vllm(kernels)
    replace.in_vllm(kernels)
    # The layers read nothing else of an engine's settings.
    settings = config.CompilationConfig(mode=0, custom_ops=["all"])
    getter = "vllm.model_executor.custom_op.get_cached_compilation_config"
    monkeypatch.setattr(getter, lambda: settings)
    norm, gate = RMSNorm(32, dtype=torch.bfloat16), SiluAndMul()
    norm.weight.normal_()
    x, residual, packed = (torch.randn(6, width).bfloat16() for width in (32, 32, 96))
    for layer, inputs in (norm, [x]), (norm, [x, residual]), (gate, [packed]):
        result = layer(*inputs)
        torch.testing.assert_close(result, layer.forward_native(*inputs), rtol=0.02, atol=0.02)
    assert (norm.forward.calls, gate.forward.calls, norm.name) == (2, 1, "rms_norm")
