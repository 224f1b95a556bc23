"""Writes files so that a failure or a kill leaves the earlier ones whole."""

import contextlib
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Gives a path to write instead. On success, that and any file beside it take their places."""
    with tempfile.TemporaryDirectory(prefix=".rocm-graph-", dir=path.parent) as folder:
        yield Path(folder, path.name)
        files = list(Path(folder).absolute().iterdir())
        for file in files:
            if (place := path.with_name(file.name)).is_file():
                shutil.copymode(place, file)
            elif place.exists():
                raise FileExistsError(f"'{place}' exists and is not a regular file")
        # In a session of its own, it moves them all even if this process is killed.
        move: list[str | Path] = ["mv", "-f", *files, path.parent.absolute()]
        done = subprocess.run(move, start_new_session=True, capture_output=True, text=True)
        if done.returncode != 0:
            raise OSError(done.stderr.strip())
