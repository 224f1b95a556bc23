"""Exports a problem file as ONNX, for any command that takes a model."""

from pathlib import Path

from rocm_graph._errors import Error
from rocm_graph._program import Parser, run
from rocm_graph._staging import staged


def main() -> None:
    parser = Parser("python -m rocm_graph.problems", "Exports a PyTorch problem file as ONNX.")
    parser.add_argument("file", type=Path, metavar="PROBLEM.py")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    arguments = parser.parse_args()
    if arguments.file.suffix != ".py" or not arguments.file.is_file():
        raise Error(f"'{arguments.file}' is not a Python file")

    # Imported here, so that `run` can say which extra is missing.
    import torch

    from rocm_graph.problems.export import export, write_weights
    from rocm_graph.problems.problem import Problem

    torch.set_grad_enabled(False)
    graph = arguments.output / "model.onnx"
    try:
        problem = Problem(arguments.file)
        arguments.output.mkdir(parents=True, exist_ok=True)
        with staged(graph) as file:
            export(problem, file)
            write_weights(problem, file)
    except Exception as error:  # The file is the user's code, which may raise anything.
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise Error(f"cannot export '{arguments.file}': {cause}") from None
    print(f"Exported {graph}")


if __name__ == "__main__":
    run(main, extra="torch")
