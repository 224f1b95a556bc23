#!/usr/bin/env python3
"""write_node_tests.py FOLDER: writes the installed onnx package's node tests to FOLDER/node.

The package computes their expected outputs when it is asked for them. Two kinds depend on the
versions of other libraries, and are computed here in a way that does not.
"""

import argparse
import re
import sys
import warnings
from unittest import mock

import numpy as np
from onnx import numpy_helper
from onnx.backend.test import cmd_tools
from onnx.backend.test.case import node


def in_float64(transform):
    """NumPy 2 transforms float32 in float32, which leaves more than the tolerance in place of 0."""
    return lambda x, *rest, **options: transform(x.astype(np.complex128), *rest, **options)


def wrap_narrow_casts(case):
    """A float outside a 2- or 4-bit range is undefined; the data that ONNX published wraps."""
    for inputs, outputs in case.data_sets:
        x, y = (numpy_helper.to_array(tensors[0]) for tensors in (inputs, outputs))
        outputs[0] = numpy_helper.from_array(x.astype(np.int8).astype(y.dtype), outputs[0].name)


def main(folder):
    with (
        warnings.catch_warnings(action="ignore"),
        mock.patch("numpy.fft.ifft", in_float64(np.fft.ifft)),
    ):
        cases = node.collect_testcases(None)
    for case in cases:
        if re.match(r"test_cast(like)?_FLOAT(16)?_to_U?INT[24](_|$)", case.name):
            wrap_narrow_casts(case)
    # The package's own writer serves only its whole-model cases.
    with mock.patch.object(cmd_tools.model_test, "collect_testcases", lambda: cases):
        cmd_tools.generate_data(argparse.Namespace(output=folder))


if __name__ == "__main__":
    main(sys.argv[1])
