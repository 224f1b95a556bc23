"""Finds problem files and names them."""

import re
from pathlib import Path


def sort_key(problem_id: str) -> list[str]:
    return [part.zfill(9) for part in problem_id.split(".")]


def level_of(problem_id: str) -> str:
    return problem_id.rpartition(".")[0]


def find_problems(folder: Path) -> dict[str, Path]:
    """`level2/14_Gemm.py` is "2.14". Any other file goes by its path."""
    problems = {}
    for path in folder.resolve().rglob("*.py"):
        if "def get_init_inputs" in path.read_text():
            numbered = re.fullmatch(r"level(\d+)/(\d+)_.*", f"{path.parent.name}/{path.name}")
            other = path.relative_to(folder.resolve()).with_suffix("").parts
            problems[".".join(numbered.groups() if numbered else other)] = path
    return {key: problems[key] for key in sorted(problems, key=sort_key)}


def select(problems: dict[str, Path], wanted: list[str]) -> dict[str, Path]:
    """Each of `wanted` is a problem or a whole level. The result keeps their order."""
    chosen = {}
    for name in wanted:
        matches = {key: path for key, path in problems.items() if name in (key, level_of(key))}
        if not matches:
            raise ValueError(f"no problem or level is called '{name}'; try one such as 2.14 or 2")
        chosen.update(matches)
    return chosen
