"""A component as settings name it: a short name, a class, or {class_path, init_args, inputs}."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from torch import nn

from ..support.classes import find_class, plain
from ..support.errors import InputError, unknown_choice

# A bare dict, as jsonargparse would import and build any class_path inside a typed one.
Component = str | dict | type


@dataclass(frozen=True)
class Recipe:
    """A component's class, the arguments given for it, and the inputs chosen for it, if any."""

    kind: Any
    arguments: dict[str, Any] = field(default_factory=dict)
    inputs: list[str] | None = None

    @classmethod
    def of(
        cls,
        component: Component,
        role: str,
        short_names: Mapping[str, type] | None = None,
        base: type = nn.Module,
    ) -> "Recipe":
        """Arguments may also stand beside `class_path`, as options write them."""
        given = plain(component if isinstance(component, dict) else {"class_path": component})
        if "class_path" not in given or not isinstance(given.get("init_args") or {}, dict):
            raise InputError(f"The {role} needs `class_path`, and settings below `init_args`.")
        kind = find_class(given.pop("class_path"), base, short_names or {}, role)
        inputs, nested = given.pop("inputs", None), given.pop("init_args", None) or {}
        recipe = cls(kind, nested | given, [inputs] if isinstance(inputs, str) else inputs)
        taken = recipe.parameters
        if not any(each.kind is each.VAR_KEYWORD for each in taken.values()):
            for name in recipe.arguments.keys() - taken.keys():
                raise unknown_choice(f"setting of {kind.__name__}:", name, taken)
        return recipe

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        if self.kind.__init__ is nn.Module.__init__:
            return {}
        return dict(list(inspect.signature(self.kind.__init__).parameters.items())[1:])

    def reads(self, method: str = "forward") -> tuple[str, ...]:
        """The inputs that were chosen, or else the parameters that `method` must be given."""
        return tuple(self.inputs or required(getattr(self.kind, method))[1:])

    def make(self, *first: Any, **sizes: Any) -> Any:
        """Builds it, with those of `sizes` that its constructor names and that were not given."""
        named = {name: value for name, value in sizes.items() if name in self.parameters}
        try:
            return self.kind(*first, **named | self.arguments)
        except InputError:
            raise
        except (TypeError, ValueError, KeyError) as error:
            offered = f" It can also ask for: {', '.join(sizes)}." if sizes else ""
            raise InputError(
                f"Cannot make {self.kind.__name__}: {error}. Check its init_args.{offered}"
            ) from error


def required(function: Callable[..., Any]) -> tuple[str, ...]:
    """The names of the parameters that have no default."""
    return tuple(
        name
        for name, each in inspect.signature(function).parameters.items()
        if each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD
    )
