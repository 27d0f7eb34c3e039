"""Fine-tuning: what one network can take over from another's weights."""

from dataclasses import dataclass, field

from timm.layers import resample_abs_pos_embed
from torch import Tensor

from ..support.errors import InputError
from .checkpoint import Saved, below
from .network import ShapeNetwork


@dataclass
class Transfer:
    """The parts that were copied whole and in part, and a line on each part for the user."""

    whole: set[str] = field(default_factory=set)
    partial: set[str] = field(default_factory=set)
    lines: list[str] = field(default_factory=list)


def transfer(saved: Saved, network: ShapeNetwork) -> Transfer:
    """Copies each weight that still fits, of the parts that have trained, and classes by name."""
    done, sources = Transfer(), set(saved.trained)
    if sources - {"voxel_encoder", "decoder"}:
        sources.add("backbone")  # Even if it was frozen, the others have learned to read it.
        if saved.architecture.backbone != network.architecture.backbone:
            raise InputError(
                f"The weights in model.start_from do not fit the model: they are for the backbone "
                f"{saved.architecture.backbone}. Set model.backbone to that."
            )
    for name, part in network.named_children():
        old, new = below(f"{name}.", saved.weights), part.state_dict()
        if not new or name not in sources:
            done.whole |= {name} & sources
            done.lines += [f"{name}: made anew"] * bool(new)
            continue
        notes: dict[str, None] = {}
        for key, weight in new.items():
            if note := _copy(name, key, old.get(key), weight, saved, network):
                notes[note] = None
        anew = [note for note in notes if note.startswith("anew")]
        if len(anew) == len(new):
            done.lines.append(f"{name}: made anew")
            continue
        (done.partial if anew else done.whole).add(name)
        done.lines.append("; ".join([f"{name}: copied", *notes]))
    if not done.whole | done.partial:
        raise InputError("model.start_from has no trained part that this model could take over.")
    return done


def _copy(
    part: str, key: str, old: Tensor | None, new: Tensor, saved: Saved, network: ShapeNetwork
) -> str | None:
    """Writes into `new`, and says how, unless it is a plain copy."""
    before, after = saved.spec.classes, network.spec.classes
    if old is None:
        return f"anew: {key}"
    by_class = part in ("classifier", *network.wiring.heads) and before != after
    rest = old.shape[1:]
    if by_class and (old.shape, new.shape) == ((len(before), *rest), (len(after), *rest)):
        for name in set(after) & set(before):
            new[after.index(name)] = old[before.index(name)]
        others = [name for name in after if name not in before]
        return f"anew for the classes {', '.join(others)}" if others else "classes matched by name"
    if old.shape == new.shape:
        new.copy_(old)
        return None
    if part == "backbone" and key == "net.pos_embed" and old.ndim == 3:
        net = network.backbone.net
        prefix = 0 if getattr(net, "no_embed_class", False) else net.num_prefix_tokens
        new.copy_(resample_abs_pos_embed(old, net.patch_embed.grid_size, num_prefix_tokens=prefix))
        return "its position embedding resized"
    return f"anew: {key}"
