"""The rules of the comparison, and the words for them that the results carry."""

# TF32 and fp16 keep 11 bits of each operand, so neither side can meet 1e-4 with them.
TOLERANCES = {"fp32": 1e-4, "tf32": 1e-2, "fp16": 1e-2}
# Here the model and its inputs are converted, where the others only choose how it is compiled.
HALF = "fp16"
DISTRIBUTIONS = {"as given": 1.0, "x3": 3.0, "x0.01": 0.01, "negated": -1.0}
FLOAT64_MARGIN = 2.0
OUTLIER_SPEEDUP = 10.0
# For the roofline, in TFLOP/s. On sm_90 they were measured: cuBLAS, and a prototype of
# fp32 as fp16 pairs. On AMD they are the vendor's peaks, for each target's largest GPU.
MATRIX_TERAFLOPS = {
    "sm_90": {"fp32": 174.0, "tf32": 405.0, "fp16": 798.0},
    "gfx942": {"fp32": 163.4, "tf32": 653.7, "fp16": 1307.4},
    "gfx950": {"fp32": 157.3, "tf32": 2500.0, "fp16": 2500.0},
    "gfx1100": {"fp32": 61.0, "tf32": 123.0, "fp16": 123.0},
    "gfx1201": {"fp32": 48.0, "tf32": 191.0, "fp16": 191.0},
}
# A shape keeps up with its kin if its share of the roofline is at least this part of theirs.
KIN_SHARE = 0.8

DESCRIPTION = {
    "baseline": "The fastest of eager, torch.compile and a graph replay of it, with "
    "cudnn.benchmark, and with Inductor's freezing unless a row's notes say that it failed.",
    "mode": "eval() on both sides. KernelBench's own harness omits it, which changes the problems "
    "that have batch norm or dropout. Python scalar arguments are constants on both sides.",
    "precision": "fp32: TF32 is off on both sides. tf32: it is allowed on both. "
    "fp16: both run the model and its inputs converted to float16.",
    "timing": "Median of 30 runs after 3 warm-ups, by GPU events, at full size, with a cold cache. "
    "Both sides of a row ran in one process, which had the GPU to itself, unless it says "
    "kept_baseline: then PyTorch's times are from an earlier run on the same model of GPU. "
    "compile_s and "
    "prepare_us (one-off work on weights) are not in ours_us; compile_s is taken under load.",
    "trials": "A way of running PyTorch that a row lists under lost_trial was over 1 ms, and not "
    "the fastest, after 5 runs. Its median is of those 5, and still counts towards torch_us.",
    "brief": "A row with `runs` was timed that many times on both sides, after one warm-up.",
    "sharing": "A problem with no matrix product, and the same code at both precisions, is "
    "measured once. Its other row says so in same_as.",
    "roofline": "The larger of the compulsory bytes at the device's copy bandwidth, and the FLOPs "
    "of the products, before algebra, at a reference rate. Its share is that time over ours.",
    "weights": "Every parameter and norm statistic is drawn from a seed before export. "
    "A model of transformers keeps the random matrices that the library draws. "
    "Each batch norm's statistics are then scaled by one number, the rms of its input on the first "
    "sample. "
    "Random draws inside a model are fixed for the export and the check.",
    "check": f"On inputs {', '.join(DISTRIBUTIONS)}: both max |ours - torch| / (1 + |torch|) and "
    "||ours - torch|| / ||torch|| are within 1e-4 (1e-2 with TF32 or fp16). Failing that, "
    "float64 is the reference; on a measure by which PyTorch itself misses float64, ours may be "
    "at most "
    f"{FLOAT64_MARGIN:g} times as far off as PyTorch. Where scaled inputs make PyTorch's "
    "fp32 overflow and float64 does not, the check is repeated at the root of the scale.",
    "marks": "wgmma and an lds_bytes above 65536 mark rows whose kernels use what AMD GPUs lack.",
    "summary": "A wrong or unsupported problem counts as 1.0x at best. geomean_trimmed leaves out "
    f"the problems above {OUTLIER_SPEEDUP:g}x and those whose output does not depend on the input. "
    "Rows of another build than this file's are stale, and left out.",
}
