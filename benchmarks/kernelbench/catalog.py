"""Finds problem files and names them."""

import re
from pathlib import Path

# Our own problems, taken from real models, which every run may add to a folder's.
SHAPES_LEVEL, MODELS_LEVEL = "s", "m"
OWN_FOLDERS = {SHAPES_LEVEL: "shapes", MODELS_LEVEL: "models/problems"}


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


def find_own() -> dict[str, Path]:
    """`shapes/3_head.py` is "s.3"."""
    own = {
        f"{level}.{path.name.partition('_')[0]}": path
        for level, folder in OWN_FOLDERS.items()
        for path in (Path(__file__).resolve().parent.parent / folder).glob("[0-9]*.py")
    }
    return {key: own[key] for key in sorted(own, key=sort_key)}


def title_of(path: Path) -> str:
    return " ".join(re.sub(r"^\d+_", "", path.stem).replace("_", " ").split())


def select(problems: dict[str, Path], name: str) -> list[str]:
    """`name` is a problem or a whole level."""
    matches = [key for key in problems if name in (key, level_of(key))]
    if not matches:
        raise ValueError(f"no problem or level is called '{name}'; try one such as 2.14 or 2")
    return matches
