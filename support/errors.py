"""The error that users can fix themselves."""

from collections.abc import Iterable
from difflib import get_close_matches

MOST_CHOICES_LISTED = 20


class InputError(ValueError):
    """A file or setting is wrong. The message names it and the remedy; commands print only that."""


def unknown_choice(kind: str, given: str, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, with the nearest one that is."""
    names = list(choices)
    message = f"Unknown {kind} '{given}'."
    if nearest := get_close_matches(given, names, n=1):
        message += f" Did you mean '{nearest[0]}'?"
    if len(names) <= MOST_CHOICES_LISTED:
        message += f" Choose from: {', '.join(names)}."
    return InputError(message)
