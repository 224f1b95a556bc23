"""Small traces in each profiler's format."""

import csv
import json
import sqlite3
from contextlib import closing

BF16, FP32 = "c10::BFloat16", "float"


def tensor(*shape, kind=BF16, strides=None):
    dense = [1] * len(shape)
    for axis in reversed(range(len(shape) - 1)):
        dense[axis] = dense[axis + 1] * shape[axis + 1]
    return list(shape), kind, strides or dense, ""


def scalar(value):
    return [], "ScalarList" if isinstance(value, list) else "Scalar", [], str(value)


def tensors(*shapes):
    return [list(shape) for shape in shapes], "TensorList", [], ""


ABSENT = [], "", [], ""


class TorchTrace:
    def __init__(self, device="AMD Instinct MI300X", shapes=True):
        self.device, self.shapes = device, shapes
        self.events, self.clock, self.ids = [], 0, 0

    def event(self, category, name, duration, **arguments):
        arguments = {key.replace("_", " "): value for key, value in arguments.items()}
        span = {"ph": "X", "cat": category, "name": name, "ts": self.clock, "dur": duration}
        self.events.append(span | {"pid": 1, "tid": 1, "args": arguments})

    def kernel(self, name, duration, launch="hipLaunchKernel", stream=0):
        """Launched by the last operator, which only the launch names."""
        correlation = len(self.events) + 1
        if launch:
            self.event("cuda_runtime", launch, 3, External_id=self.ids, correlation=correlation)
        self.event("kernel", name, duration, correlation=correlation, device=2, stream=stream)
        self.clock += duration
        return self

    def call(self, name, duration, *operands, kernel="kernel", **launch):
        self.ids += 1
        keys = "Input_Dims", "Input_type", "Input_Strides", "Concrete_Inputs"
        recorded = dict(zip(keys, zip(*operands, strict=True), strict=False)) if self.shapes else {}
        name = name if "::" in name else f"aten::{name}"
        self.event("cpu_op", name, 9, External_id=self.ids, **recorded)
        return self.kernel(kernel, duration, **launch)

    def text(self):
        devices = [{"id": 0, "name": self.device}]
        return json.dumps({"deviceProperties": devices, "traceEvents": self.events})

    def save(self, path):
        path.write_text(self.text())
        return path


def decoder(trace):
    """The small operators of an eager Qwen layer on [2, 3] tokens, and one of vLLM's."""
    x, wide, column = tensor(2, 3, 32), tensor(2, 3, 32, kind=FP32), tensor(2, 3, 1, kind=FP32)
    heads, half, angles = tensor(2, 2, 3, 16), tensor(2, 2, 3, 8), tensor(1, 1, 3, 16)
    hidden = tensor(2, 3, 48)
    for name, *operands in [
        *[("add", x, x), ("copy_", wide, x), ("pow", wide, scalar(2))],
        *[("mean", wide, scalar([-1])), ("add", column, scalar(1e-6)), ("rsqrt", column)],
        *[("mul", wide, column), ("copy_", x, wide), ("mul", tensor(32), x)],
        *[("mul", heads, angles), ("neg", half), ("cat", tensors(half[0], half[0]), scalar(-1))],
        *[("mul", heads, angles), ("add", heads, heads)],
        *[("silu", hidden), ("mm", tensor(6, 32), tensor(32, 48)), ("mul", hidden, hidden)],
        ("_C::silu_and_mul", hidden, tensor(2, 3, 96)),
    ]:
        trace.call(name, 4, *operands, kernel="k<OpaqueType<2u>>")
    return trace


# Past 2^53, where a double skips nanoseconds.
START = 2**60
DISPATCHES = [
    ("Cijk_Alik_Bljk_MT256x128", START + 1, START + 7002),
    ('void add<float, 4>(int, "a")', START + 9000, START + 10_500),
    ("Cijk_Alik_Bljk_MT256x128", START + 11_000, START + 18_003),
]


def save_csv(path, **dialect):
    with path.open("w", newline="") as file:
        rows = csv.writer(file, **{"quoting": csv.QUOTE_NONNUMERIC, **dialect})
        rows.writerow(["Kind", "Kernel_Name", "Start_Timestamp", "End_Timestamp", "Grid_Size_X"])
        rows.writerows(["KERNEL_DISPATCH", *dispatch, 256] for dispatch in DISPATCHES)
    return path


def save_json(path):
    """One process for each dispatch, in which its kernel has the same id."""
    processes = [
        {
            "buffer_records": {
                "kernel_dispatch": [
                    {
                        "start_timestamp": start,
                        "end_timestamp": end,
                        "dispatch_info": {"agent_id": {"handle": 8}, "kernel_id": 1},
                    }
                ]
            },
            "agents": [
                {"id": {"handle": 7}, "product_name": "AMD EPYC"},
                {"id": {"handle": 8}, "product_name": "AMD Instinct MI325X"},
            ],
            "kernel_symbols": [{"kernel_id": 1, "formatted_kernel_name": name}],
        }
        for name, start, end in DISPATCHES
    ]
    path.write_text(json.dumps({"rocprofiler-sdk-tool": processes}))
    return path


def save_database(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript("""
            CREATE TABLE dispatch_1f (name TEXT, start BIGINT, `end` BIGINT);
            CREATE VIEW kernels AS SELECT * FROM dispatch_1f;
            CREATE VIEW memory_copies AS SELECT 'HOST_TO_DEVICE' AS name, 0 AS start, 250 AS `end`;
            CREATE VIEW rocpd_info_agent AS SELECT 'CPU' AS type, 'AMD EPYC' AS product_name
                UNION SELECT 'GPU', 'AMD Instinct MI325X';""")
        database.executemany("INSERT INTO dispatch_1f VALUES (?, ?, ?)", DISPATCHES)
    return path
