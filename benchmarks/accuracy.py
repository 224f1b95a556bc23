"""Measures how far outputs are from a reference."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

CHUNK_ELEMENTS = 1 << 26
SMALLEST_FLOAT32_NORM = 1e-6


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


class _Sums(NamedTuple):
    element: float
    distance: float
    size: float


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
    for ours, theirs in _chunks(got, want):
        sums = _sums(ours, theirs) if ours.dtype == theirs.dtype == torch.float32 else None
        # Float32 takes a third of the time, but its squares overflow and vanish.
        if not sums or not all(map(math.isfinite, sums)) or sums.size < SMALLEST_FLOAT32_NORM:
            sums = _sums(*_without_shared_specials(ours.double(), theirs.double()))
        if not math.isfinite(sums.element):
            return Error(math.inf, math.inf)
        element = max(element, sums.element)
        distance, size = math.hypot(distance, sums.distance), math.hypot(size, sums.size)
    # Beside an answer of all zeros, only an absolute error has a meaning.
    return Error(element, distance / size if size else element)


def count_misses(
    got: Sequence[torch.Tensor], want: Sequence[torch.Tensor], tolerance: float
) -> int:
    """How many elements are further off than `tolerance`, by the measure of `Error.element`."""
    return sum(
        int((~ours.double().isclose(theirs.double(), tolerance, tolerance, equal_nan=True)).sum())
        for pair in zip(got, want, strict=True)
        for ours, theirs in _chunks(*pair)
    )


def _chunks(got: torch.Tensor, want: torch.Tensor) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    ours, theirs = (tensor.reshape(-1).split(CHUNK_ELEMENTS) for tensor in (got, want))
    return zip(ours, theirs, strict=True)


def _sums(got: torch.Tensor, want: torch.Tensor) -> _Sums:
    norm, gap = torch.linalg.vector_norm, got - want
    distance, size = norm(gap), norm(want)
    element = norm(gap.div_(want.abs().add_(1)), math.inf)
    return _Sums(*torch.stack([element, distance, size]).tolist())


def _without_shared_specials(
    got: torch.Tensor, want: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    shared = (want.isinf() & (got == want)) | (got.isnan() & want.isnan())
    return got.masked_fill(shared, 0), want.masked_fill(shared, 0)
