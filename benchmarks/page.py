"""Reads and rewrites the marked parts of a Markdown page."""

import re
import sys
from pathlib import Path


class Page:
    """A part lies between the lines `<!-- name -->` and `<!-- end of name -->`."""

    def __init__(self, path: Path, parts: list[str]) -> None:
        self.path = path
        for part in parts:
            self._find(part)

    def __getitem__(self, part: str) -> str:
        return self._find(part)[1]

    def __setitem__(self, part: str, text: str) -> None:
        found = self._find(part)
        self.path.write_text(found.string[: found.start(1)] + text + found.string[found.end(1) :])

    def _find(self, part: str) -> re.Match[str]:
        start, end = f"<!-- {part} -->", f"<!-- end of {part} -->"
        found = re.search(f"{start}\n(.*?){end}", self.path.read_text(), re.S)
        return found or sys.exit(f"{self.path} needs the lines {start} and {end}")


def read_table(text: str) -> list[dict[str, str]]:
    """The lines of the table in a text, each with its cells by the head of their column."""
    lines = [line.split("|")[1:-1] for line in text.splitlines() if line.startswith("|")]
    cells = [[cell.strip() for cell in line] for line in lines]
    return [dict(zip(cells[0], line, strict=True)) for line in cells[2:]]


def split_tables(text: str) -> dict[str, str]:
    """Each table with the notes below it, by the first word of its head."""
    sections = re.split(r"(?<=\n)\n(?=\|)", text)
    return {section.split()[1]: section for section in sections if section.startswith("|")}
