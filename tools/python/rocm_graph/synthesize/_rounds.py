"""Asks for kernels, checks them, and keeps the package at the best so far."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

from rocm_graph._errors import CompileError
from rocm_graph._staging import staged
from rocm_graph.synthesize import _history, _prompt
from rocm_graph.synthesize._chat import Chat, NoReply, Refused
from rocm_graph.synthesize._compiler import RIGHT, Compiler, Description, Kernel, Verdict
from rocm_graph.synthesize._history import Round
from rocm_graph.synthesize._passages import Index
from rocm_graph.synthesize._settings import Settings

# A win gives way only to one that takes at most this share of its time.
CLEAR_GAIN = 0.99


def furthest_from_roofline(kernels: list[Kernel], count: int) -> list[Kernel]:
    return sorted(kernels, key=lambda kernel: -kernel.microseconds_to_win)[:count]


@dataclass
class Synthesis:
    settings: Settings
    chat: Chat
    compiler: Compiler
    description: Description
    docs: Index
    earlier_wins: Index
    package: Path
    history: Path
    rounds: list[Round] = field(default_factory=list)
    wins: dict[str, Verdict] = field(default_factory=dict)

    def improve(self, kernel: Kernel) -> None:
        query = f"{kernel.name} {self.description.target} {kernel.ir} {kernel.text}"
        passages = self.docs.search(query, self.settings.passages)
        passages += self.earlier_wins.search(query, self.settings.recalled_wins)
        task = _prompt.task(self.description, kernel, passages)
        earlier: list[Round] = []
        for number in range(1, self.settings.rounds + 1):
            record = Round(
                model=str(self.compiler.model),
                model_flags=list(self.compiler.model_flags),
                target=self.description.target,
                device=self.description.device,
                language_model=self.settings.model,
                site=kernel.site,
                name=kernel.name,
                generated=kernel.code,
                round=number,
                prompt=_prompt.conversation(task, earlier),
                verdict=Verdict(outcome="interrupted", detail="the run ended during this round"),
            )
            try:
                self._play(kernel, record)
            finally:
                _history.append(self.history, record)
            summary = _prompt.feedback(record).splitlines()[0]
            print(f"{kernel.name}, round {number}: {_printable(summary)}", file=sys.stderr)
            earlier.append(record)
        self.rounds += earlier
        self.earlier_wins.add([_prompt.win_passage(each) for each in earlier if each.adopted][-1:])

    def _play(self, kernel: Kernel, record: Round) -> None:
        try:
            reply = self.chat.ask(record.prompt, record.failed_requests)
        except NoReply as error:
            record.verdict = Verdict(outcome="no reply", detail=str(error))
            if isinstance(error, Refused):
                raise
            return
        record.reply = reply.text
        code = _prompt.proposal_in(reply.text)
        if code is None:
            record.verdict = _without_code(reply.is_cut_short)
            return
        record.verdict = self.compiler.check(kernel.site, code)
        if record.verdict.outcome == RIGHT and record.verdict.config and self.description.device:
            record.tuned = self.compiler.tune(record.verdict)
        if not self._is_best(kernel, record.final):
            return
        # The best of many timings flatters, and what ships must be the very text that passed.
        record.confirmed = self.compiler.check(kernel.site, record.final.text)
        if self._is_best(kernel, record.confirmed):
            try:
                self._adopt(kernel, record.confirmed)
                record.adopted = True
            except CompileError as error:
                record.confirmed = Verdict(outcome="does not build", detail=str(error), reward=0)

    def _is_best(self, kernel: Kernel, verdict: Verdict) -> bool:
        best = self.wins.get(kernel.site)
        if not verdict.is_faster or verdict.microseconds is None:
            return False
        return best is None or verdict.microseconds <= CLEAR_GAIN * (best.microseconds or 0)

    def _adopt(self, kernel: Kernel, verdict: Verdict) -> None:
        """A compile that fails leaves the package as it was."""
        wins = self.wins | {kernel.site: verdict}
        files = [_save(self.compiler.scratch, site, win) for site, win in wins.items()]
        self.compiler.compile(self.package, files)
        self.wins = wins
        _save(self.package.with_suffix(".kernels"), kernel.site, verdict)


def _save(folder: Path, site: str, win: Verdict) -> Path:
    folder.mkdir(exist_ok=True)
    file = folder / f"{site}.hip"
    with staged(file) as draft:
        draft.write_text(win.text, "utf-8")
    return file


def _without_code(is_cut_short: bool) -> Verdict:
    if is_cut_short:
        detail = "the reply reached the limit on tokens before its code ended; write less"
        return Verdict(outcome="cut short", detail=detail, reward=0)
    detail = "the reply has no whole fenced code block that defines `proposal`"
    return Verdict(outcome="no code", detail=detail, reward=0)


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))
