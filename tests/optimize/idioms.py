"""Shapes that chance alone seldom makes. Each gets a generator, three i32 values and a shift amount."""

from llvm2amd.ir.core import DISJOINT, NSW, NUW, const
from llvm2amd.ir.types import I1, I32, I64


def i32(bits):
    return const(I32, bits)


def funnel(g, x, y, z, by):
    return g.op("or.i32", g.op("shl.i32", x, i32(32 - by.imm)), g.op("lshr.i32", y, by))


def there_and_back(g, x, y, z, by):
    return g.op("shl.i32", g.op("lshr.i32", x, by), by)


def field(g, x, y, z, by):
    return g.op("and.i32", g.op("lshr.i32", x, by), i32(15))


def variable_field(g, x, y, z, by):
    return g.op("and.i32", g.op("lshr.i32", x, y), i32((1 << by.imm) - 1))


def bit_of_ones(g, x, y, z, by):
    return g.op("and.i32", g.op("lshr.i32", i32(-1), x), i32(g.rng.choice((1, 2))))


def shifted_or(g, x, y, z, by):
    return g.op("shl.i32", g.op("or.i32", g.op("and.i32", x, i32(0xF0)), i32(5)), by)


def compare_choice(g, x, y, z, by):
    chosen = g.emit("select", I32, g.pick(I1), by, g.constant(I32))
    return g.emit("select", I32, g.op("eq.i32", chosen, by), x, y)


def two_masks(g, x, y, z, by):
    return g.op("or.i32", *(g.op("and.i32", x, g.constant(I32)) for _ in range(2)))


def pack_choice(g, x, y, z, by):
    return g.op(
        "pack.i16", g.emit("select", I32, g.pick(I1), g.constant(I32), g.op("lshr.i32", x, i32(16))), y
    )


def shifted_offset(g, x, y, z, by):
    return g.op("lshr.i32", g.op("add.i32", x, i32(3 << by.imm), flags=g.rng.choice((0, NUW))), by)


def clamp(g, x, y, z, by):
    sign = g.rng.choice("su")
    inner, outer = g.rng.sample((f"{sign}min.i32", f"{sign}max.i32"), 2)
    return g.op(outer, g.op(inner, x, g.constant(I32)), g.constant(I32))


def pack(g, x, y, z, by):
    return g.op("pack.i16", *(g.rng.choice((each, g.op("lshr.i32", each, i32(16)))) for each in (x, y)))


def select_bits(g, x, y, z, by):
    return g.op("xor.i32", g.op("and.i32", g.op("xor.i32", x, y), z), y)


def shift_high_half(g, x, y, z, by):
    return g.op(g.rng.choice(("lshr.i64", "ashr.i64")), g.emit("collect", I64, i32(0), x), by)


def remainder(g, x, y, z, by):
    return g.op("sub.i32", x, g.op("mul.i32", g.op("lshr.i32", y, by), by))


def count_if(g, x, y, z, by):
    step = g.emit("select", I32, g.pick(I1), i32(g.rng.choice((1, -1))), i32(0))
    return g.op(g.rng.choice(("add.i32", "sub.i32")), x, step)


def multiply_add(g, x, y, z, by):
    return g.op("add.i32", g.op("mul.i32", x, g.rng.choice((y, i32(9)))), g.rng.choice((z, i32(-3))))


def empty_high_half(g, x, y, z, by):
    return g.emit("extract", I32, g.op("lshr.i64", g.extend(g.thread), x), imm=1)


def truncated_sum(g, x, y, z, by):
    total = g.op("add.i64", g.pick(I64, 0), g.extend(x))
    return g.op("xor.i32", g.emit("extract", I32, total), g.op("add.i32", g.emit("extract", I32, total), y))


def signed_field(g, x, y, z, by):
    return g.op("sbfe.i32", g.op("lshr.i32", x, i32(8)), i32(4), i32(8))


def compare_halves(g, x, y, z, by):
    op, predicate = g.rng.choice(("ubfe.i32", "sbfe.i32")), g.rng.choice(g.PREDICATES)
    halves = [g.op(op, each, i32(0), i32(16)) for each in (g.function.params[3], y)]
    return g.op(f"{predicate}.i32", halves[0], g.rng.choice((halves[1], i32(3), i32(-3))))


def bounds_checks(g, x, y, z, by):
    start = g.op("shl.i32", g.op("xor.i32", x, g.function.params[3]), i32(8))
    predicate, added = g.rng.choice(("slt.i32", "sge.i32", "sgt.i32")), g.rng.random() < 0.5
    limit = g.rng.choice((y, g.op("add.i32", start, i32(2))))
    for step in range(1, 5):
        if added:
            element = g.op("add.i32", start, i32(step), flags=NSW)
        else:
            element = g.op(
                "or.i32", g.op("or.i32", start, i32(step), flags=DISJOINT), i32(16), flags=DISJOINT
            )
        g.output(g.op(predicate, element, limit))
    return start


def zero_tests(g, x, y, z, by):
    masks = g.rng.choice(((1, 1), (4, 4), (1, 2), (6, 6)))
    predicate = g.rng.choice(("eq.i32", "ne.i32"))
    tests = [
        g.op(predicate, g.op("and.i32", each, i32(mask)), i32(0))
        for each, mask in zip((x, y), masks, strict=True)
    ]
    return g.op(g.rng.choice(("and.i1", "or.i1")), *tests)


def choice_by_bit(g, x, y, z, by):
    bit = g.op("and.i32", g.op("xor.i32", x, g.function.params[3]), i32(1 << g.rng.randrange(32)))
    return g.emit(
        "select",
        I32,
        g.op(g.rng.choice(("eq.i32", "ne.i32")), bit, i32(0)),
        *g.rng.sample((g.rng.choice((y, g.constant(I32))), i32(0)), 2),
    )


def sum_of_distances(g, x, y, z, by):
    small = [g.op("lshr.i32", each, by) for each in (g.op("xor.i32", x, g.function.params[3]), y)]
    return g.op("add.i32", g.op("abs.i32", g.op("sub.i32", *small)), z)


def pack_masked(g, x, y, z, by):
    return g.op("pack.i16", g.op("and.i32", x, i32(0xFFFF)), y)


def freeze(g, x, y, z, by):
    return g.emit("freeze", I32, x)


def dot(g, x, y, z, by):
    extract, total = g.rng.choice(("sbfe.i32", "ubfe.i32")), z
    x = g.op("xor.i32", x, g.function.params[3])
    for position in g.rng.sample(range(4), 4):
        other = g.rng.choice((position, position, g.rng.randrange(4)))
        factors = [g.op(extract, word, i32(8 * at), i32(8)) for word, at in ((x, position), (y, other))]
        total = g.op("add.i32", g.op("mul.i32", *g.rng.sample(factors, 2)), total)
    return total


def towards_zero(g, x, y, z, by):
    x = g.op("xor.i32", x, g.function.params[3])
    return g.op("add.i32", x, g.op("and.i32", g.op("ashr.i32", x, i32(31)), i32((1 << by.imm) - 1)))


def padded_row(g, x, y, z, by):
    row = g.op("and.i32", g.function.params[0], i32(g.rng.choice((3, 255))))
    return g.op(g.rng.choice(("add.i32", "or.i32")), g.op("shl.i32", row, by), g.op("shl.i32", row, i32(7)))


def table_entry(g, x, y, z, by):
    word = g.op("xor.i32", x, g.op("mul.i32", g.function.params[0], y))
    mask, offset, shift = (g.rng.choice(each) for each in ((255, 63), (8, 16, 16, 12), (2, 3, 8)))
    if g.rng.random() < 0.5:
        entry = g.op("and.i32", g.op("lshr.i32", word, i32(offset - shift + 8)), i32(mask << shift))
    else:
        entry = g.op("shl.i32", g.op("and.i32", g.op("lshr.i32", word, i32(offset)), i32(mask)), i32(shift))
    return g.op("add.i32", entry, z)


def quotient_sign(g, x, y, z, by):
    size = g.op("abs.i32", g.op("lshr.i32", x, by))
    return g.op("ashr.i32", g.op("xor.i32", size, y), i32(31))


IDIOMS = (
    *(funnel, there_and_back, field, shifted_offset, clamp, pack, select_bits, shift_high_half),
    *(remainder, count_if, multiply_add, empty_high_half, truncated_sum, freeze, dot),
    *(signed_field, compare_halves, bounds_checks, zero_tests, choice_by_bit, sum_of_distances, pack_masked),
    *(variable_field, bit_of_ones, shifted_or, compare_choice, two_masks, pack_choice, towards_zero),
    *(padded_row, table_entry, table_entry, quotient_sign),
)
