"""Runs a page's `sh` blocks in the repository, and finds its `cpp` blocks in their files."""

import os
import re
import subprocess
import sys
from pathlib import Path

root, page = Path(sys.argv[1]), Path(sys.argv[2])
environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
for language, text in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S):
    if language == "sh":
        shell = ["bash", "-euo", "pipefail", "-c", text]
        subprocess.run(shell, cwd=root, env=environment, check=True)
        continue
    heading, excerpts = text.split("\n", 1)
    path = heading.removeprefix("// ")
    words = " ".join((root / path).read_text().split())
    for excerpt in excerpts.split("...\n"):
        assert " ".join(excerpt.split()) in words, f"{path} does not hold:\n{excerpt}"
