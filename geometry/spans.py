"""The rasteriser's innermost step as one vector operation, on any processor.

Most spans are a few pixels long, too short for the loops that the compiler vectorises by itself.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 16
GREY_MASK = 0xFF


def _fill_span(
    typing_context: Any, buffer: Any, start: Any, length: Any, nearness: Any, step: Any, grey: Any
) -> Any:
    """Does this to an int32 `buffer`, which must have LANES items from `start` on:

    for i in range(min(length, LANES)):
        buffer[start + i] = max(buffer[start + i], (nearness + i * step) & ~GREY_MASK | grey)
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.IntType(32), LANES)

        def repeated(value: Any) -> Any:
            first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, vector(None))

        data = context.make_array(buffer)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        length, nearness, step, grey = map(repeated, arguments[2:])
        lanes = vector(list(range(LANES)))
        new = builder.add(nearness, builder.mul(lanes, step))
        new = builder.or_(builder.and_(new, vector([~GREY_MASK] * LANES)), grey)
        old = builder.load(address, align=4)
        covered, nearer = (
            builder.icmp_signed("<", lanes, length),
            builder.icmp_signed(">", new, old),
        )
        builder.store(builder.select(builder.and_(covered, nearer), new, old), address, align=4)

    return types.void(buffer, types.intp, *[types.int32] * 4), generate


fill_span: Any = intrinsic(_fill_span)
