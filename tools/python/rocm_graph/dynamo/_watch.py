"""Tells whether frozen weights have changed, without reading them on every call.

A tensor's version misses `.data`, fused optimisers, running statistics and inference mode. But all
of those ask its storage for a pointer to write through, and that clears the storage's mark of
copy-on-write. So a weight is marked, with no copy left to make, and is read if the mark goes.
"""

import functools
import itertools
from collections.abc import Sequence

import torch
from torch import Tensor

WORDS_AT_A_TIME = 1 << 20

_is_marked, _storage_of = torch._C._is_cow_tensor, torch._C._storage_id
_rounds = itertools.count()
# A mark that one watch puts back hides a write from the others, so they then all look again.
_last_round = next(_rounds)


def mark(weight: Tensor) -> bool:
    """False for memory that PyTorch does not own, such as NumPy's or a mapped file's."""
    global _last_round
    if _is_marked(weight):
        return True
    if not _put_mark(weight):
        return False
    _last_round = next(_rounds)
    return True


def _put_mark(weight: Tensor) -> bool:
    try:
        torch._lazy_clone(weight.detach())
    except RuntimeError:
        return False
    return True


@functools.cache
def _factors(device: torch.device) -> Tensor:
    seeded = torch.Generator().manual_seed(0)
    drawn = torch.randint(1 << 62, (WORDS_AT_A_TIME,), generator=seeded, device="cpu")
    return (2 * drawn + 1).to(device)


def _fingerprint_of(weight: Tensor) -> list[int]:
    """Random sums of its words, modulo 2^64. A change keeps one with a chance of about 2^-32."""
    word = {1: torch.uint8, 2: torch.int16}.get(weight.itemsize, torch.int32)
    words = weight.detach().resolve_neg().contiguous().view(-1).view(word)
    factors = _factors(weight.device)
    sums = [(part * factors[: len(part)]).sum() for part in words.split(WORDS_AT_A_TIME)]
    return list(torch.stack(sums).tolist())


class Watch:
    """Over weights that `mark` has taken. It holds none of them, so each call names them."""

    def __init__(self, weights: Sequence[Tensor]) -> None:
        self._fingerprints = list(map(_fingerprint_of, weights))
        self._storages, self._round = list(map(_storage_of, weights)), _last_round
        self._had_false_alarm = False

    def sees_change(self, weights: Sequence[Tensor]) -> bool:
        storages = list(map(_storage_of, weights))
        is_current = self._round == _last_round and storages == self._storages
        if is_current and all(map(_is_marked, weights)):
            return False
        for weight, fingerprint in zip(weights, self._fingerprints, strict=True):
            if is_current and _is_marked(weight):
                continue
            if _fingerprint_of(weight) != fingerprint or not mark(weight):
                return True
        self._storages, self._round = list(map(_storage_of, weights)), _last_round
        self._had_false_alarm = True
        return False

    def excuse_reads(self, weights: Sequence[Tensor], has_compiled: bool) -> None:
        """After a call, which writes none. Compiling and some kernels read as if to write."""
        if has_compiled or self._had_false_alarm:
            for weight in itertools.filterfalse(_is_marked, weights):
                _put_mark(weight)
