from fuzz.operators import attention, control, elementwise, layers, layout, quantized, sampling
from fuzz.operators.table import STEPS, is_in, take_step, types_for

__all__ = [
    "STEPS",
    "attention",
    "control",
    "elementwise",
    "is_in",
    "layers",
    "layout",
    "quantized",
    "sampling",
    "take_step",
    "types_for",
]
