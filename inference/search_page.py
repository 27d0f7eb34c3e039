"""Search results as one HTML page that needs no other file and runs no script."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from ..support.files import replacing

if TYPE_CHECKING:
    from .shape_index import Match, ShapeIndex

HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Search results</title>
<style>
body { font: 14px system-ui, sans-serif; margin: 24px; color: #222; background: white }
h1, h2, figcaption { overflow-wrap: anywhere }
h1 { font-size: 20px }
h2 { font-size: 15px; margin-top: 28px }
section { display: flex; flex-wrap: wrap; gap: 10px }
figure { width: 128px; margin: 0; padding: 8px; border: 1px solid #ddd; border-radius: 6px }
figure.query { border-color: #0060c0; box-shadow: 0 0 0 1px #0060c0 }
b { display: block }
</style>
"""


@dataclass(frozen=True)
class Answer:
    """One query: its files, a WebP picture of each, and what it found."""

    files: list[Path]
    thumbnails: list[bytes]
    matches: list["Match"]


def write_page(path: Path, index: "ShapeIndex", answers: Sequence[Answer]) -> None:
    parts = [HEAD, f"<h1>Nearest of {len(index.names):,} shapes in {escape(str(index.root))}</h1>"]
    for answer in answers:
        parts.append(f"<h2>{escape(', '.join(map(str, answer.files)))}</h2>\n<section>")
        for file, thumbnail in zip(answer.files, answer.thumbnails, strict=True):
            parts.append(_figure("query", thumbnail, "Query", file.name))
        found = zip(answer.matches, index.thumbnails(answer.matches), strict=True)
        for rank, (match, thumbnail) in enumerate(found, start=1):
            parts.append(_figure("match", thumbnail, f"{rank}. {match.distance:.3f}", match.name))
        parts.append("</section>")
    with replacing(path) as partial:
        partial.write_text("\n".join([*parts, "</html>\n"]), "utf-8", "replace")


def _figure(kind: str, thumbnail: bytes, heading: str, name: str) -> str:
    source = f"data:image/webp;base64,{b64encode(thumbnail).decode()}"
    return (
        f'<figure class="{kind}"><img src="{source}" width="128" height="128" alt="">'
        f"<figcaption><b>{heading}</b>{escape(name)}</figcaption></figure>"
    )
