"""close.py ACTUAL.npy EXPECTED.npy: NumPy reads both, and they agree."""

import sys

import numpy as np

np.testing.assert_allclose(np.load(sys.argv[1]), np.load(sys.argv[2]), rtol=1e-4, strict=True)
