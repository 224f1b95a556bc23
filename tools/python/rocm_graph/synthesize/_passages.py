"""Finds the passages that share the most telling words with a query, by SQLite's BM25."""

import re
import sqlite3
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from pathlib import Path

SUFFIXES = {".md", ".rst", ".txt", ".h", ".hpp", ".hip", ".cpp"}
PASSAGE_CHARACTERS = 1500
QUERY_WORDS = 200


@dataclass(frozen=True)
class Passage:
    source: str
    text: str


class Index:
    def __init__(self, passages: Iterable[Passage]) -> None:
        self._database = sqlite3.connect(":memory:")
        self._database.execute(
            "CREATE VIRTUAL TABLE passages USING fts5(source, text, tokenize=porter)"
        )
        self.add(passages)

    def add(self, passages: Iterable[Passage]) -> None:
        self._database.executemany("INSERT INTO passages VALUES (?, ?)", map(astuple, passages))

    def search(self, query: str, count: int) -> list[Passage]:
        words = Counter(re.findall(r"[a-z][a-z0-9]{2,}", query.lower())).most_common(QUERY_WORDS)
        rows = self._database.execute(
            "SELECT source, text FROM passages WHERE passages MATCH ? ORDER BY rank LIMIT ?",
            (" OR ".join(f'"{word}"' for word, _ in words) or '""', count),
        )
        return [Passage(*row) for row in rows]


def passages_in(folder: Path) -> Iterator[Passage]:
    """Hidden files and links are left out, as what is found goes to the server."""
    for file in sorted(folder.rglob("*")):
        name = file.relative_to(folder)
        is_hidden = any(part.startswith(".") for part in name.parts)
        if file.suffix in SUFFIXES and file.is_file() and not file.is_symlink() and not is_hidden:
            source = str(name).encode(errors="replace").decode()
            yield from (Passage(source, text) for text in _cut(file.read_text("utf-8", "replace")))


def _cut(text: str) -> Iterator[str]:
    """Cuts before headings, and between lines where a passage is full."""
    passage = ""
    for line in text.splitlines():
        is_long = len(line) > PASSAGE_CHARACTERS
        for part in textwrap.wrap(line, PASSAGE_CHARACTERS) if is_long else [line]:
            if re.match("#+ ", part) or len(passage) + len(part) > PASSAGE_CHARACTERS:
                yield from filter(None, [passage.strip()])
                passage = ""
            passage += part + "\n"
    yield from filter(None, [passage.strip()])
