"""Well-known architectures at their published sizes, as `transformers` builds them."""

from typing import Any, TypeAlias

import torch
import transformers
from transformers.cache_utils import Cache, DynamicLayer

Tensor: TypeAlias = torch.Tensor

SENTENCE_TOKENS = 256
DECODED_TOKENS = 64
# The keys that a decoding step attends to, its own among them.
CONTEXT_TOKENS = 512


def _tokens(batch: int, length: int) -> Tensor:
    return torch.randint(1000, 30000, (batch, length))


def _padded_sentences(batch: int) -> list[Tensor]:
    """Every sentence but the first is padded, by up to a half."""
    lengths = SENTENCE_TOKENS - torch.arange(batch) * 37 % (SENTENCE_TOKENS // 2)
    mask = (torch.arange(SENTENCE_TOKENS) < lengths[:, None]).long()
    return [_tokens(batch, SENTENCE_TOKENS) * mask, mask]


class ResNet50(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        config = transformers.ResNetConfig(num_labels=1000)
        self.network = transformers.ResNetForImageClassification(config)

    def forward(self, images: Tensor) -> Tensor:
        return self.network(images).logits

    @staticmethod
    def inputs(batch: int) -> list[Tensor]:
        return [torch.randn(batch, 3, 224, 224)]


class VitBase(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        config = transformers.ViTConfig(num_labels=1000)
        self.network = transformers.ViTForImageClassification(config)

    def forward(self, images: Tensor) -> Tensor:
        return self.network(images).logits

    @staticmethod
    def inputs(batch: int) -> list[Tensor]:
        return [torch.randn(batch, 3, 224, 224)]


class BertBase(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = transformers.BertModel(transformers.BertConfig())

    def forward(self, tokens: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        result = self.network(tokens, mask)
        return result.last_hidden_state, result.pooler_output

    @staticmethod
    def inputs(batch: int) -> list[Tensor]:
        return _padded_sentences(batch)


class T5Small(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = transformers.T5ForConditionalGeneration(transformers.T5Config())

    def forward(self, tokens: Tensor, mask: Tensor, decoded: Tensor) -> Tensor:
        return self.network(tokens, mask, decoded, use_cache=False).logits

    @staticmethod
    def inputs(batch: int) -> list[Tensor]:
        return [*_padded_sentences(batch), _tokens(batch, DECODED_TOKENS)]


class WhisperTiny(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = transformers.WhisperForConditionalGeneration(transformers.WhisperConfig())

    def forward(self, sound: Tensor, decoded: Tensor) -> Tensor:
        return self.network(sound, decoder_input_ids=decoded, use_cache=False).logits

    @staticmethod
    def inputs(batch: int) -> list[Tensor]:
        return [torch.randn(batch, 80, 3000), _tokens(batch, DECODED_TOKENS)]


class Detr(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        backbone = transformers.ResNetConfig(out_features=["stage4"])
        config = transformers.DetrConfig(backbone_config=backbone, num_labels=91)
        self.network = transformers.DetrForObjectDetection(config)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        result = self.network(images)
        return result.logits, result.pred_boxes

    @staticmethod
    def inputs(batch: int) -> list[Tensor]:
        return [torch.randn(batch, 3, 800, 800)]


class _GrowingLayer(DynamicLayer):
    """Starts from given keys and values, without the copy that filling a cache would make."""

    def __init__(self, keys: Tensor, values: Tensor) -> None:
        super().__init__()
        self.keys, self.values, self.is_initialized = keys, values, True


class _LastSlotLayer(_GrowingLayer):
    """A full-length cache whose last slot is the step's own, and is written in place."""

    def get_seq_length(self) -> int:
        return CONTEXT_TOKENS - 1

    def update(self, keys: Tensor, values: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        self.keys[:, :, -1:], self.values[:, :, -1:] = keys, values
        return self.keys, self.values


def _step(network: Any, tokens: Tensor, mask: Tensor, layers: list[Any]) -> Tensor:
    cache = Cache(layers=layers)
    return network(tokens, attention_mask=mask, past_key_values=cache, use_cache=True).logits


class _InPlaceStep(torch.nn.Module):
    def __init__(self, network: Any, past: list[Tensor]) -> None:
        super().__init__()
        self.network, self.count = network, len(past)
        for index, tensor in enumerate(past):
            self.register_buffer(f"cache{index}", torch.nn.functional.pad(tensor, (0, 0, 0, 1)))

    def forward(self, tokens: Tensor, mask: Tensor, *_: Tensor) -> Tensor:
        cache = [getattr(self, f"cache{index}") for index in range(self.count)]
        layers = list(map(_LastSlotLayer, cache[::2], cache[1::2]))
        return _step(self.network, tokens, mask, layers)


class _DecodingStep(torch.nn.Module):
    """One token for each sequence, as exporters write it: from the past to the present."""

    network: Any
    LAYERS: int
    CACHED_HEADS: int
    COMPILE_FLAGS = ("--cache-in-place", "--dim", "past=0..1024", "--dim", "total=1..1024")

    def forward(self, tokens: Tensor, mask: Tensor, *past: Tensor) -> list[Tensor]:
        layers = list(map(_GrowingLayer, past[::2], past[1::2]))
        logits = _step(self.network, tokens, mask, layers)
        return [logits, *(tensor for layer in layers for tensor in (layer.keys, layer.values))]

    def named_axes(self) -> list[dict[int, str]]:
        return [{}, {1: "total"}, *[{2: "past"}] * (2 * self.LAYERS)]

    def cache_inputs(self) -> range:
        return range(2, 2 + 2 * self.LAYERS)

    def fastest_form(self, _tokens: Tensor, _mask: Tensor, *past: Tensor) -> torch.nn.Module:
        """PyTorch is timed with a cache that it never copies."""
        return _InPlaceStep(self.network, list(past))

    @classmethod
    def inputs(cls, batch: int) -> list[Tensor]:
        shape = (batch, cls.CACHED_HEADS, CONTEXT_TOKENS - 1, 64)
        past = [torch.randn(shape) for _ in range(2 * cls.LAYERS)]
        return [_tokens(batch, 1), torch.ones(batch, CONTEXT_TOKENS, dtype=torch.long), *past]


class Gpt2(_DecodingStep):
    LAYERS = CACHED_HEADS = 12

    def __init__(self) -> None:
        super().__init__()
        self.network = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=self.LAYERS))


class SmolLm2(_DecodingStep):
    LAYERS, CACHED_HEADS = 30, 3

    def __init__(self) -> None:
        super().__init__()
        config = transformers.LlamaConfig(
            vocab_size=49152,
            hidden_size=576,
            intermediate_size=1536,
            num_hidden_layers=self.LAYERS,
            num_attention_heads=9,
            num_key_value_heads=self.CACHED_HEADS,
            max_position_embeddings=8192,
            rms_norm_eps=1e-5,
            rope_theta=100000,
            tie_word_embeddings=True,
        )
        self.network = transformers.LlamaForCausalLM(config)
