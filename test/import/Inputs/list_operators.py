"""list_operators.py ROOT: docs/operators.md must list exactly the operators in the tables."""

import re
import sys
from pathlib import Path

root = Path(sys.argv[1])
sources = "".join(path.read_text() for path in (root / "lib/Import").rglob("*.cpp"))
built = set(re.findall(r'\{"(\w+)",\s+(\d+)[,}]', sources))
listed = set(re.findall(r"`(\w+)` (\d+)", (root / "docs/operators.md").read_text()))
assert built, "found no table"
assert built == listed, f"not in the manual: {built - listed}; not in the tables: {listed - built}"
