import warnings
from dataclasses import dataclass

from rocm_graph._command import Precision


@dataclass(frozen=True)
class Options:
    # Compiles parameters and buffers in, so that work on them alone is done once.
    freeze: bool = False
    precision: Precision = "fp32"
    # Runs each piece in PyTorch too on its first call, and drops it if the two are far apart.
    verify: bool = True
    # The target whose kernels the emulator runs, on CPU tensors.
    emulate: str | None = None


class FallbackWarning(UserWarning):
    """Some work stays with PyTorch."""


def report(work: str, reason: str) -> None:
    warnings.warn(f"rocm_graph leaves {work} to PyTorch: {reason}", FallbackWarning, stacklevel=2)
