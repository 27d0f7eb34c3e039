"""The error that users can fix themselves."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TypeVar

Result = TypeVar("Result")

MOST_CHOICES_LISTED = 20


class InputError(ValueError):
    """A file or setting is wrong. The message names it and the remedy; commands print only that."""


def or_raise(outcome: Result | InputError) -> Result:
    """For work on many files, which hands back each bad file's error in place of its result."""
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def unknown_choice(kind: str, given: str, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, with the nearest one that is."""
    names = list(choices)
    message = f"Unknown {kind} '{given}'."
    if nearest := get_close_matches(given, names, n=1):
        message += f" Did you mean '{nearest[0]}'?"
    if len(names) <= MOST_CHOICES_LISTED:
        message += f" Choose from: {', '.join(names)}."
    return InputError(message)
