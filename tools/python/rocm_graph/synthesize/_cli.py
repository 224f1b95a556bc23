"""The command line of `rocm-graph synthesize`."""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from rocm_graph._command import BAD_INPUT
from rocm_graph._errors import Error
from rocm_graph._program import Parser
from rocm_graph.synthesize import _history, _prompt
from rocm_graph.synthesize._chat import Chat
from rocm_graph.synthesize._compiler import Compiler
from rocm_graph.synthesize._passages import Index, passages_in
from rocm_graph.synthesize._rounds import Synthesis, furthest_from_roofline
from rocm_graph.synthesize._settings import Settings, read_settings

MODEL_OPTIONS = ("dim", "const", "bound", "precision", "db")


def parse_arguments() -> argparse.Namespace:
    parser = Parser("rocm-graph synthesize", "Asks a language model for faster kernels.")
    add = parser.add_argument
    add("file", type=Path, metavar="MODEL", help="An ONNX file, or a PyTorch problem file")
    add("-o", "--output", type=Path, required=True, help="The package to write")
    add("--target", help="By default, the GPU's")
    add("--settings", type=Path, metavar="FILE.yaml", help="What the next five options override")
    add("--endpoint", metavar="URL", help="An OpenAI-compatible server, as http://HOST:PORT/v1")
    add("--model", metavar="NAME", help="The language model that it serves")
    add("--rounds", type=int, metavar="N", help="Proposals for each kernel")
    add("--kernels", type=int, metavar="N", help="How many kernels to improve")
    add("--docs", metavar="DIR", help="A folder whose passages may go into prompts")
    add("--history", type=Path, metavar="FILE", help="By default, OUTPUT with .history.jsonl")
    add("--allow-host-code", action="store_true", help="Without a GPU, runs proposals on the CPU")
    for name in MODEL_OPTIONS:
        add(f"--{name}", action="append", default=[], help="As for compile")
    return parser.parse_args()


def synthesize() -> None:
    arguments = parse_arguments()
    given = {name: getattr(arguments, name, None) for name in Settings.model_fields}
    settings = read_settings(arguments.settings, {k: v for k, v in given.items() if v is not None})
    chat = Chat(settings)
    package = arguments.output.absolute()
    history = arguments.history or package.parent / f"{package.stem}.history.jsonl"
    for read in filter(None, [arguments.file, arguments.settings, history, *settings.wins]):
        if read.resolve() == package.resolve():
            raise Error(f"the package would overwrite '{read}'")
    earlier = [record for file in settings.wins for record in _history.read_history(file)]
    flags = [f"--{name}={value}" for name in MODEL_OPTIONS for value in getattr(arguments, name)]

    with tempfile.TemporaryDirectory(prefix="rocm-graph-") as folder:
        model, scratch = arguments.file.absolute(), Path(folder)
        if model.suffix == ".py":
            model = export_problem(model, package.with_suffix(".export"))
        compiler = Compiler(
            model, arguments.target, flags, arguments.allow_host_code, settings, scratch
        )
        description = compiler.describe()
        earlier += _history.open_history(history)
        compiler.compile(package)
        if description.device is None:
            note = f"there is no {description.target} GPU to time proposals, so none can be adopted"
            print(f"rocm-graph: note: {note}", file=sys.stderr)
        docs = Index(passages_in(settings.docs) if settings.docs else [])
        wins = Index(_prompt.win_passage(record) for record in earlier if record.adopted)
        synthesis = Synthesis(settings, chat, compiler, description, docs, wins, package, history)
        for kernel in furthest_from_roofline(description.kernels, settings.kernels):
            synthesis.improve(kernel)
    report(synthesis)


def export_problem(problem: Path, folder: Path) -> Path:
    """It is kept, as the wins and the history are of this very model."""
    # In a child process, which takes PyTorch's memory with it.
    export = [sys.executable, "-P", "-m", "rocm_graph.problems"]
    if subprocess.run([*export, problem, "-o", folder]).returncode != 0:
        sys.exit(BAD_INPUT)
    return folder / "model.onnx"


def report(synthesis: Synthesis) -> None:
    rounds = synthesis.rounds
    if rounds and all(record.reply is None for record in rounds):
        cause = rounds[-1].verdict.detail
        raise Error(f"no round got a reply, so the package has the compiler's kernels: {cause}")
    for record in {record.site: record for record in rounds if record.adopted}.values():
        print(f"{record.name}: {_prompt.feedback(record)}")
    for outcome, count in Counter(record.final.outcome for record in rounds).most_common():
        print(f"{count:4} {outcome}")
    adopted = sum(record.adopted for record in rounds)
    print(f"{adopted} of {len(rounds)} rounds adopted; see {synthesis.history}")
