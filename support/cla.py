"""Reads the Princeton Shape Benchmark's class files."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from .errors import InputError

WHOLE_NUMBERS = re.compile(r"[0-9]{1,18}(\s+[0-9]{1,18})*")


@dataclass(frozen=True)
class Classification:
    """A .cla file. `ids` and `labels` have an entry for each model, in the file's order."""

    class_names: list[str]
    ids: list[int]
    labels: list[int]


def read_cla(path: Path) -> Classification:
    """Reads a .cla. A model belongs to the class that lists it, not to that class's parents."""

    def fault(place: int, cause: str) -> InputError:
        return InputError(f"{path}, line {place}: {cause}")

    text = path.read_text(encoding="utf-8-sig", errors="replace")
    lines = [
        (place, line.strip()) for place, line in enumerate(text.split("\n"), 1) if line.strip()
    ]
    if len(lines) < 2 or lines[0][1].split()[0] != "PSB":
        raise InputError(f"{path} is not a .cla file: give UTF-8 text that starts with 'PSB 1'.")
    counts_place, counts = lines[1]
    if not WHOLE_NUMBERS.fullmatch(counts) or len(counts.split()) != 2:
        raise fault(
            counts_place, f"expected the numbers of classes and models, not {counts!r:.60}."
        )

    names: list[str] = []
    label_of: dict[int, int] = {}
    missing = 0
    for place, line in lines[2:]:
        if missing:
            if not WHOLE_NUMBERS.fullmatch(line) or len(line.split()) > missing:
                cause = f"expected {missing} more ids of class {names[-1]!r:.60}, not {line!r:.60}."
                raise fault(place, f"{cause} Correct the ids or the class's count.")
            for model in map(int, line.split()):
                if model in label_of:
                    raise fault(place, f"model {model} is listed twice. Keep one of the two.")
                label_of[model] = len(names) - 1
                missing -= 1
            continue
        fields = line.rsplit(maxsplit=2)
        if len(fields) != 3 or not WHOLE_NUMBERS.fullmatch(fields[2]):
            cause = f"expected 'NAME PARENT COUNT', not {line!r:.60}."
            raise fault(place, f"{cause} Correct it, or the count of the class above.")
        if (name := unquote(fields[0])) in names:
            raise fault(place, f"class {name!r:.60} is listed twice. Merge the two, or rename one.")
        names.append(name)
        missing = int(fields[2])

    classes, models = map(int, counts.split())
    if missing or (classes, models) != (len(names), len(label_of)):
        cause = (
            f"{classes} classes and {models} models are announced, but {len(names)} classes "
            f"announce {len(label_of) + missing} models and list {len(label_of)}."
        )
        raise fault(counts_place, f"{cause} Correct the counts, or get the whole file.")
    return Classification(names, list(label_of), list(label_of.values()))
