"""Runs models through rx-interpret, and compares the outputs with expected ones."""

import io
import math
import subprocess

import ml_dtypes
import numpy as np

DTYPES = {"i1": np.bool_, "bf16": ml_dtypes.bfloat16}
DTYPES |= {f"f{bits}": f"float{bits}" for bits in (16, 32, 64)}
DTYPES |= {f"{u}i{bits}": f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)}


class Refused(Exception):
    """The importer declined the model, with one message."""


def interpret(model_path, input_paths):
    run = subprocess.run(["rx-interpret", model_path, *input_paths], capture_output=True, check=False)
    message = run.stderr.decode(errors="replace").strip()
    if run.returncode == 2:
        raise Refused(message)
    assert run.returncode == 0, f"exit code {run.returncode}: {message}"
    stream, outputs = io.BytesIO(run.stdout), []
    while header := stream.readline().decode().split():
        dtype, shape = np.dtype(DTYPES[header[0]]), [int(size) for size in header[1:]]
        data = stream.read(math.prod(shape) * dtype.itemsize)
        outputs.append(np.frombuffer(data, dtype).reshape(shape))
    return outputs


def assert_same(outputs, expected, rtol, atol):
    for got, want in zip(outputs, expected, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape), (
            f"got {got.dtype}{got.shape}, expected {want.dtype}{want.shape}"
        )
        if got.dtype.kind in "biu":
            np.testing.assert_array_equal(got, want)
        else:
            np.testing.assert_allclose(got.astype(float), want.astype(float), rtol, atol)
