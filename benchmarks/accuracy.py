"""Measures how far outputs are from a reference."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch

CHUNK_ELEMENTS = 1 << 26


class Error(NamedTuple):
    # The largest |got - want| / (1 + |want|): `allclose` passes at any tolerance above it.
    element: float
    # ||got - want|| / ||want||, which zeros cannot pass however small the right answers are.
    norm: float

    def within(self, tolerance: float) -> bool:
        return self.element <= tolerance and self.norm <= tolerance

    def as_json(self) -> dict[str, float | None]:
        """JSON has no infinity: null stands for a misplaced NaN or infinity."""
        return {k: float(f"{v:.2g}") if v < math.inf else None for k, v in self._asdict().items()}


def worst(errors: Sequence[Error]) -> Error:
    return Error(max(e.element for e in errors), max(e.norm for e in errors))


def measure(got: Sequence[torch.Tensor], want: Sequence[torch.Tensor]) -> Error:
    """NaNs and infinities must sit in the same places on both sides."""
    return worst([_measure_one(g, w) for g, w in zip(got, want, strict=True)])


def _measure_one(got: torch.Tensor, want: torch.Tensor) -> Error:
    if got.shape != want.shape:
        raise ValueError(f"an output has shape {tuple(got.shape)}, not {tuple(want.shape)}")
    if got.numel() == 0:
        return Error(0.0, 0.0)
    element = distance = size = 0.0
    chunks = (tensor.reshape(-1).split(CHUNK_ELEMENTS) for tensor in (got, want))
    for got_chunk, want_chunk in zip(*chunks, strict=True):
        ours, theirs = got_chunk.double(), want_chunk.double()
        gap = (ours - theirs).abs_()
        if not math.isfinite(gap.max().item()):
            special = ~gap.isfinite()
            agree = (ours == theirs) | (ours.isnan() & theirs.isnan())
            if (special & ~agree).any():
                return Error(math.inf, math.inf)
            gap, theirs = gap.masked_fill(special, 0), theirs.masked_fill(special, 0)
        distance = math.hypot(distance, torch.linalg.vector_norm(gap).item())
        size = math.hypot(size, torch.linalg.vector_norm(theirs).item())
        element = max(element, gap.div_(theirs.abs().add_(1)).max().item())
    # Beside an answer of all zeros, only an absolute error has a meaning.
    return Error(element, distance / size if size else element)
