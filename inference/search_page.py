"""Search results as one HTML page."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from .pages import figure, write_html

if TYPE_CHECKING:
    from .shape_index import Match, ShapeIndex


@dataclass(frozen=True)
class Answer:
    """One query: its files, a WebP picture of each, and what it found."""

    files: list[Path]
    thumbnails: list[bytes]
    matches: list["Match"]


def write_page(path: Path, index: "ShapeIndex", answers: Sequence[Answer], force: bool) -> None:
    parts = [f"<h1>Nearest of {len(index.names):,} shapes in {escape(str(index.root))}</h1>"]
    for answer in answers:
        parts.append(f"<h2>{escape(', '.join(map(str, answer.files)))}</h2>\n<section>")
        for file, thumbnail in zip(answer.files, answer.thumbnails, strict=True):
            parts.append(figure("query", thumbnail, "Query", file.name))
        found = zip(answer.matches, index.thumbnails(answer.matches), strict=True)
        for rank, (match, thumbnail) in enumerate(found, start=1):
            parts.append(figure("match", thumbnail, f"{rank}. {match.distance:.3f}", match.name))
        parts.append("</section>")
    write_html(path, "Search results", parts, force)
