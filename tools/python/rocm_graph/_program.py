"""Gives commands written in Python the messages and exit codes of `rocm-graph`."""

import argparse
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from rocm_graph._command import BAD_INPUT
from rocm_graph._errors import Error


class Parser(argparse.ArgumentParser):
    def __init__(self, name: str, description: str) -> None:
        super().__init__(name, description=description, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise Error(f"{message}; see --help")


def run(main: Callable[[], None], extra: str) -> None:
    """`extra` is the optional part of this package that `main` needs."""
    try:
        main()
    except ModuleNotFoundError as error:
        _refuse(f"{sys.executable} has no '{error.name}'; install rocm-graph[{extra}]")
    except (Error, OSError) as error:
        _refuse(str(error))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _refuse(message: str) -> NoReturn:
    print(f"rocm-graph: error: {message}", file=sys.stderr)
    sys.exit(BAD_INPUT)
