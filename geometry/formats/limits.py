"""How large a mesh file may be, and how far it may unpack."""

from ...support.errors import InputError

MAX_BYTES = 2 << 30
# Real meshes shrink by less than a tenth of this. Small files may shrink by any amount.
MAX_PACKING_RATIO = 200
ALWAYS_UNPACKED_BYTES = 16 << 20


def check_unpacked_size(unpacked: int, packed: int) -> None:
    limit = min(max(MAX_PACKING_RATIO * packed, ALWAYS_UNPACKED_BYTES), MAX_BYTES)
    if unpacked > limit:
        raise InputError(f"it unpacks to over {limit:,} bytes, the limit for its size")
