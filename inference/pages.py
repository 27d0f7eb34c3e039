"""HTML pages of thumbnails, which need no other file and run no script."""

from base64 import b64encode
from html import escape
from pathlib import Path

from ..support.files import replacing

HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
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


def write_html(path: Path, title: str, parts: list[str], overwrite: bool) -> None:
    with replacing(path, overwrite) as partial:
        lines = [HEAD, f"<title>{title}</title>", *parts, "</html>\n"]
        partial.write_text("\n".join(lines), "utf-8", "replace")


def figure(kind: str, thumbnail: bytes, heading: str, name: str) -> str:
    source = f"data:image/webp;base64,{b64encode(thumbnail).decode()}"
    return (
        f'<figure class="{kind}"><img src="{source}" width="128" height="128" alt="">'
        f"<figcaption><b>{heading}</b>{escape(name)}</figcaption></figure>"
    )
