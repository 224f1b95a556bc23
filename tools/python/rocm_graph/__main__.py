"""The `rocm-graph` command, for an installation that pip made."""

import os
import sys

from rocm_graph import _files


def main() -> None:
    os.environ.setdefault("ROCM_GRAPH_PYTHON", sys.executable)
    os.execv(_files.program(), ["rocm-graph", *sys.argv[1:]])


if __name__ == "__main__":
    main()
