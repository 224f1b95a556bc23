"""The published models: where each comes from, its sizes, and inputs for it.

PyTorch and its companions take seconds to import, so only the functions that need them do.
"""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
Dims = dict[str, int]

TOLERANCE = 1e-4


@dataclass(frozen=True)
class Model:
    name: str
    fetch: Callable[[Path], None]
    inputs: Callable[[Dims], Arrays]
    # The same architecture in PyTorch, to time beside ours. Its arguments are the inputs, in order.
    twin: Callable[[], Any]
    small: Dims
    full: tuple[Dims, ...]


def dim_flags(dims: Dims) -> list[str]:
    return [word for name, size in dims.items() for word in ("--dim", f"{name}={size}")]


def label(model: Model, dims: Dims) -> str:
    return f"{model.name} {'x'.join(map(str, dims.values()))}"


def run_onnx_runtime(model: Path, inputs: Arrays) -> Arrays:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def _resnet18(pretrained: bool = False) -> Any:
    import timm

    return timm.create_model("resnet18.a1_in1k", pretrained=pretrained).eval()


def _fetch_resnet18(path: Path) -> None:
    import torch

    axes = {0: "batch", 2: "height", 3: "width"}
    torch.onnx.export(
        _resnet18(pretrained=True),
        (torch.zeros(2, 3, 224, 224),),
        path,
        input_names=["image"],
        output_names=["logits"],
        dynamic_shapes=(axes,),
        external_data=False,
        optimize=False,
        verbose=False,
    )


def _images(dims: Dims) -> Arrays:
    shape = (dims["batch"], 3, dims["height"], dims["width"])
    return {"image": np.random.default_rng(0).standard_normal(shape, np.float32)}


def _minilm() -> Any:
    import transformers

    config = transformers.BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
    return transformers.BertModel(config, add_pooling_layer=False).eval()


def _fetch_minilm(path: Path) -> None:
    import huggingface_hub

    shutil.copy(huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)


def _sentences(dims: Dims) -> Arrays:
    """Every sentence but the first is padded."""
    batch, length = dims["batch_size"], dims["sequence_length"]
    random = np.random.default_rng(0)
    lengths = np.append(length, random.integers(length // 2, length, batch - 1))
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    return {
        "input_ids": random.integers(1000, 30522, (batch, length)) * mask,
        "attention_mask": mask,
        "token_type_ids": random.integers(0, 2, (batch, length)) * mask,
    }


MODELS = (
    Model(
        "resnet18",
        _fetch_resnet18,
        _images,
        _resnet18,
        small={"batch": 1, "height": 64, "width": 64},
        full=tuple({"batch": batch, "height": 224, "width": 224} for batch in (1, 32)),
    ),
    Model(
        "minilm",
        _fetch_minilm,
        _sentences,
        _minilm,
        small={"batch_size": 2, "sequence_length": 11},
        full=tuple({"batch_size": batch, "sequence_length": 256} for batch in (1, 32)),
    ),
)
