"""Random memory accesses without races: a work-item writes only its own area of each memory."""

from tests.random_programs.program import AREA, ROW
from tests.random_programs.values import I32, I64

GLOBAL, LDS, PRIVATE, FLAT = "ptr addrspace(1)", "ptr addrspace(3)", "ptr addrspace(5)", "ptr"
OWN_AREAS = {"%row": GLOBAL, "%tile": LDS, "%array": PRIVATE, "%lent": PRIVATE}
_MAX_INDEX = 4  # also the most that a loop counter reaches
_COMMUTING = ("add", "sub", "and", "or", "xor", "umax", "umin", "max", "min")
_BARRIER = (
    'fence syncscope("workgroup") release',
    "call void @llvm.amdgcn.s.barrier()",
    'fence syncscope("workgroup") acquire',
)


class Memory:
    def __init__(self, values, areas, lanes):
        self.values, self.rng, self.areas, self.lanes = values, values.rng, areas, lanes
        self.counters = []

    def _area(self):
        values, name = self.values, self.rng.choice(self.areas)
        if values.chance(0.8):
            return OWN_AREAS[name], name
        both = (name, self.rng.choice(self.areas))
        a, b = (values.emit(f"addrspacecast {OWN_AREAS[each]} {each} to ptr") for each in both)
        return FLAT, values.emit(f"select i1 {values.condition(values.chance(0.5))}, ptr {a}, ptr {b}")

    def _element(self, pointer, base, size, uniform, step=4):
        """A pointer to `size` bytes within an area, aligned to `step`."""
        values, kind = self.values, self.rng.random()
        room = AREA - size
        if kind < 0.6 and room >= _MAX_INDEX * step:
            counted = self.counters and kind < 0.25
            index = values.read(self.counters[-1]) if counted else values.below(_MAX_INDEX, uniform)
            base = values.emit(f"getelementptr inbounds i{8 * step}, {pointer} {base}, i32 {index}")
            room -= _MAX_INDEX * step
        offset = self.rng.randrange(0, room + 1, step)
        return f"{pointer} {values.emit(f'getelementptr inbounds i8, {pointer} {base}, i32 {offset}')}"

    def _place(self, pointer, base, type, uniform):
        step = 4 if self.values.chance(0.85) else self.rng.choice((1, 2, 8))
        return f"{self._element(pointer, base, type.bits // 8, uniform, step)}, align {step}"

    def _stored(self, value, type):
        if type.width == 1:
            return self.values.emit(f"zext {type} {value} to {type.of('i8')}"), type.of("i8")
        return self.values.without_nan(value, type), type

    def _load(self, type, pointer, base, uniform):
        stored = type.of("i8") if type.width == 1 else type
        value = self.values.emit(f"load {stored}, {self._place(pointer, base, stored, uniform)}")
        return self.values.convert(value, stored, type, uniform)

    def input(self, type, uniform):
        return self._load(type, GLOBAL, "%in" if uniform else "%mine", uniform)

    def load(self, type, uniform):
        if uniform or self.values.chance(0.3):
            return self.input(type, uniform)
        return self._load(type, *self._area(), self.values.chance(0.5))

    def store(self, value, type, area=None):
        value, type = self._stored(value, type)
        place = self._place(*(area or self._area()), type, self.values.chance(0.5))
        self.values.lines.append(f"store {type} {value}, {place}")

    def report(self, value, type, offset):
        """Store to a part of the work-item's row that nothing else writes."""
        value, type = self._stored(value, type)
        assert AREA <= offset <= ROW - type.bits // 8
        address = self.values.emit(f"getelementptr inbounds i8, {GLOBAL} %row, i32 {offset}")
        self.values.lines.append(f"store {type} {value}, {GLOBAL} {address}, align 4")

    def _update(self, op, address, type, value):
        scope = self.rng.choice(("workgroup", "agent"))
        ordering = f'syncscope("{scope}") {self.rng.choice(("monotonic", "monotonic", "seq_cst"))}'
        if op != "cmpxchg":
            return self.values.emit(f"atomicrmw {op} {address}, {type} {value} {ordering}")
        expected = self.values.emit(f"load {type}, {address}") if self.values.chance(0.5) else 0
        pair = self.values.emit(f"cmpxchg {address}, {type} {expected}, {type} {value} {ordering} monotonic")
        return self.values.emit(f"extractvalue {{{type}, i1}} {pair}, 0")

    def own_atomic(self):
        """Gives the old value and its type."""
        type = self.rng.choice((I32, I32, I64))
        address = self._element(*self._area(), type.bits // 8, False, type.bits // 8)
        op = self.rng.choice((*_COMMUTING, "xchg", "nand", "cmpxchg", "uinc_wrap"))
        return self._update(op, address, type, self.values.operand(type, False)), type

    def shared_atomic(self):
        """Each operation has its own words after the rows, so the order of the work-items cannot matter."""
        values = self.values

        def word(number):
            index = values.below(2, values.chance(0.5)) if values.chance(0.3) else 0
            address = values.emit(f"getelementptr [2 x i32], {GLOBAL} %shared, i32 {number}, i32 {index}")
            return f"{GLOBAL} {address}"

        op, value = self.rng.choice(_COMMUTING), values.operand(I32, values.chance(0.4))
        self._update(op, word(_COMMUTING.index(op)), I32, value)
        if values.chance(0.3):  # who gets which ticket is open, but not which tickets there are
            ticket = self._update("add", word(len(_COMMUTING)), I32, 1)
            self._update("add", f"{GLOBAL} %shared", I32, values.emit(f"mul i32 {ticket}, {ticket}"))

    def exchange(self, type):
        """Read another work-item's area of LDS. Every work-item must get here."""
        values = self.values
        self.store(values.value(type, False), type, (LDS, "%tile"))
        values.lines += _BARRIER
        other = values.emit(f"urem i32 {values.emit(f'add i32 %id, {self.rng.randrange(64)}')}, {self.lanes}")
        tile = values.emit(f"getelementptr [{AREA} x i8], {LDS} @lds, i32 {other}")
        value = self._load(type, LDS, tile, False)
        values.lines += _BARRIER
        return value
