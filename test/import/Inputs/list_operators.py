#!/usr/bin/env python3
"""list_operators.py [--write]: checks or rewrites the table in docs/operators.md."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
MANUAL = ROOT / "docs/operators.md"
ENTRY = re.compile(r'\{"([\w.]+)",\s+(\d+)[,}]')


def family(source):
    if source.stem == "Operators":
        return "Expanded as a graph"
    return re.sub(r"(?<=.)([A-Z])", r" \1", source.stem).capitalize()


def entries():
    """(domain, family, operator, first opset) for each row of each table of operators."""
    for source in (ROOT / "lib/Import").rglob("*.cpp"):
        for table in re.findall(
            r"\bOperator k\w+\[\] = \{.*?(?:^|\})\};", source.read_text(), re.S | re.M
        ):
            for name, opset in ENTRY.findall(table):
                domain, _, operator = name.rpartition(".")
                yield domain, family(source), operator, int(opset)


def table():
    rows = {}
    for domain, group, operator, opset in sorted(entries()):
        title = f"{group} (`{domain}`)" if domain else group
        text = f"`{operator}`" if domain else f"`{operator}` {opset}"
        rows.setdefault(title, {}).setdefault(operator, text)
    assert rows, "found no table"
    lines = [f"| {title} | {', '.join(row.values())} |\n" for title, row in rows.items()]
    return "| Family | Operators |\n| --- | --- |\n" + "".join(lines)


manual = MANUAL.read_text()
current, count = re.subn(r"^\| Family \|.*\n(\|.*\n)*", table(), manual, flags=re.M)
assert count == 1, "the manual must have one table of families"
if sys.argv[1:] == ["--write"]:
    MANUAL.write_text(current)
elif current != manual:
    sys.exit("docs/operators.md is out of date; run test/import/Inputs/list_operators.py --write")
