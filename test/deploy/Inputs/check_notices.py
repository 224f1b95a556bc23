"""check_notices.py DEV NOTICES: each library that ./dev installs has its notice, word for word."""

import re
import sys
from pathlib import Path

NOT_SHIPPED = {"dpkg-dev", "libclang-22-dev", "libclang-rt-22-dev", "libgtest-dev"}

script, notices = (Path(name).read_text() for name in sys.argv[1:])
packages = set(re.findall(r"\S+-dev\b", script.partition("PACKAGES=(")[2].partition(")")[0]))
assert "libprotobuf-dev" in packages
for package in packages - NOT_SHIPPED:
    assert Path(f"/usr/share/doc/{package}/copyright").read_text() in notices, package
assert "ONNX is licensed under" in notices and "(c) Microsoft Corporation" in notices
