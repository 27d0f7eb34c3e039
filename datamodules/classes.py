"""Class names as people type them: a folder's name, another name for it, or a synset."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from ..support.errors import unknown_choice

Wanted = Sequence[str | int] | None

SYNSETS = {
    "02691156": "plane", "02747177": "trash_bin", "02773838": "bag", "02801938": "basket",
    "02808440": "bathtub", "02818832": "bed", "02828884": "bench", "02834778": "bicycle",
    "02843684": "birdhouse", "02858304": "boat", "02871439": "bookshelf", "02876657": "bottle",
    "02880940": "bowl", "02924116": "bus", "02933112": "cabinet", "02942699": "camera",
    "02946921": "can", "02954340": "cap", "02958343": "car", "02992529": "cellphone",
    "03001627": "chair", "03046257": "clock", "03085013": "keyboard", "03207941": "dishwasher",
    "03211117": "monitor", "03261776": "earphone", "03325088": "faucet",
    "03337140": "file_cabinet", "03467517": "guitar", "03513137": "helmet", "03593526": "jar",
    "03624134": "knife", "03636649": "lamp", "03642806": "laptop", "03691459": "speaker",
    "03710193": "mailbox", "03759954": "microphone", "03761084": "microwave",
    "03790512": "motorbike", "03797390": "mug", "03928116": "piano", "03938244": "pillow",
    "03948459": "pistol", "03991062": "flower_pot", "04004475": "printer", "04074963": "remote",
    "04090263": "rifle", "04099429": "rocket", "04225987": "skateboard", "04256520": "sofa",
    "04330267": "stove", "04379243": "table", "04401088": "telephone", "04460130": "tower",
    "04468005": "train", "04530566": "watercraft", "04554684": "washer",
}  # fmt: skip
SYNONYMS = {
    "aeroplane": "plane",
    "airplane": "plane",
    "couch": "sofa",
    "display": "monitor",
    "firearm": "rifle",
    "loudspeaker": "speaker",
    "phone": "telephone",
    "vessel": "watercraft",
}


def choose_classes(present: Iterable[str], wanted: Wanted) -> list[str]:
    """Those of `present` that are `wanted`, in the order of `present`. None wants all."""
    names = list(present)
    if wanted is None:
        return names
    chosen = set()
    for given in wanted:
        if (name := find_class(names, given)) is None:
            spellings = _spellings(given)
            shown = next((name for name in spellings if name in SYNSETS), spellings[0])
            raise unknown_choice("class", shown, names)
        chosen.add(name)
    return [name for name in names if name in chosen]


def find_class(names: Sequence[str], given: str | int) -> str | None:
    by_meaning = {_meaning(name): name for name in names}
    matches = [name for name in _spellings(given) if name in names]
    matches += [by_meaning[key] for key in map(_meaning, _spellings(given)) if key in by_meaning]
    return next(iter(matches), None)


def match_classes(own: Sequence[str], known: Sequence[str]) -> list[str]:
    """Each of `own` as it is spelt in `known`, if it is there."""
    free = {_meaning(name): name for name in sorted(set(known) - set(own))}
    return [name if name in known else free.pop(_meaning(name), name) for name in own]


def class_spellings(names: Iterable[str]) -> dict[str, str]:
    """Each name's class. Of the spellings that differ only in case or Unicode form, one is kept."""
    uses = Counter(names)
    usual = {folded(name): name for name in sorted(uses, key=lambda name: (uses[name], name))}
    # A name that is not UTF-8 could be neither printed nor stored.
    return {
        name: os.fsencode(usual[folded(name)]).decode(errors="backslashreplace") for name in uses
    }


def folded(name: str) -> str:
    """The same for names that differ only in letter case or Unicode form."""
    return unicodedata.normalize("NFC", name).casefold()


def _spellings(given: str | int) -> list[str]:
    # YAML reads an unquoted 03001627 as an octal number, and other readers as a decimal one.
    return [given] if isinstance(given, str) else [str(given), f"{given:08o}"]


def _meaning(name: str) -> str:
    name = name.zfill(8) if name.isdecimal() else folded(name)
    return SYNSETS.get(name) or SYNONYMS.get(name, name)
