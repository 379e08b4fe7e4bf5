"""Random expressions that have one right answer: no poison, and no bits of a NaN are ever seen."""

import struct
from typing import NamedTuple

_FLOAT_BITS = {"half": 16, "float": 32, "double": 64}


class Type(NamedTuple):
    element: str
    count: int = 0  # of a vector

    def __str__(self):
        return f"<{self.count} x {self.element}>" if self.count else self.element

    @property
    def floating(self):
        return self.element in _FLOAT_BITS

    @property
    def width(self):
        return _FLOAT_BITS.get(self.element) or int(self.element[1:])

    @property
    def bits(self):
        return self.width * (self.count or 1)

    @property
    def scalar(self):
        return Type(self.element)

    @property
    def suffix(self):
        return f"{f'v{self.count}' if self.count else ''}{'f' if self.floating else 'i'}{self.width}"

    def of(self, element):
        return Type(element, self.count)

    def splat(self, text):
        return f"splat ({self.element} {text})" if self.count else str(text)


I1, I32, I64 = Type("i1"), Type("i32"), Type("i64")
OTHER_TYPES = (
    *map(Type, ("i8", "i16", "i24", "i64", "i64", "i128", "half", "float", "float", "double")),
    *(Type(element, 2) for element in ("i1", "i16", "i32", "i64", "half", "float", "double")),
    *(Type(element, 3) for element in ("i16", "i32", "float")),
    *(Type(element, 4) for element in ("i8", "i32", "half", "float")),
    Type("i32", 8),
)
_INTEGERS = (0, 1, 2, 3, 5, -1, -2, 16, 31, 64, 65, 255, 256, 0x7FFF, 0xFFFF, 1 << 24, 1 << 31, 1 << 32)
_FLOATS = (0.0, -0.0, 0.5, 1.0, -1.0, 2.0, -4.0, 1.5, 3.25, -100.0, 1024.0)
_INT_PREDICATES = ("eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge")
_FLOAT_PREDICATES = ("ord", "uno", *(a + b for a in "ou" for b in ("eq", "ne", "lt", "le", "gt", "ge")))
_INT_INTRINSICS = {
    **dict.fromkeys(("smin", "smax", "umin", "umax", "uadd.sat", "usub.sat", "sadd.sat", "ssub.sat"), 2),
    **{"ctpop": 1, "bitreverse": 1, "fshl": 3, "fshr": 3},
}
_FLOAT_INTRINSICS = {"fabs": 1, "floor": 1, "trunc": 1, "sqrt": 1, "minimum": 2, "maximum": 2, "fma": 3}


class Variable(NamedTuple):
    name: str
    type: Type
    uniform: bool  # computed from uniform values, though perhaps under a divergent branch


class Values:
    """Writes expressions to `lines`. The uniform inputs are %a and %b, and the divergent one is %id."""

    def __init__(self, rng, types, wave_size):
        self.rng, self.types, self.wave_size = rng, types, wave_size
        self.readable = []
        self.clocks = []  # the variables that count the iterations of the enclosing cycles
        self.lines = []
        self.names = 0

    def chance(self, probability):
        return self.rng.random() < probability

    def name(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def emit(self, text):
        name = self.name("%t")
        self.lines.append(f"{name} = {text}")
        return name

    def intrinsic(self, name, type, *args):
        return self.emit(f"call {type} @llvm.{name}({', '.join(args)})")

    def read(self, variable):
        return self.emit(f"load {variable.type}, ptr addrspace(5) {variable.name}")

    def write(self, variable, value):
        self.lines.append(f"store {variable.type} {value}, ptr addrspace(5) {variable.name}")

    def constant(self, type):
        if type.count:
            elements = (f"{type.element} {self.constant(type.scalar)}" for _ in range(type.count))
            return f"<{', '.join(elements)}>"
        if type.floating:
            return f"0x{struct.pack('>d', self.rng.choice(_FLOATS)).hex()}"
        bits = self.rng.choice(_INTEGERS) if self.chance(0.7) else self.rng.getrandbits(type.width)
        return str(bits % (1 << type.width))

    def leaf(self, type, uniform):
        usable = [each for each in self.readable if each.uniform or not uniform]
        alike = [each for each in usable if each.type == type]
        if alike and self.chance(0.8):
            return self.read(self.rng.choice(alike))
        if usable and self.chance(0.6):
            variable = self.rng.choice(usable)
            return self.convert(self.read(variable), variable.type, type, uniform)
        source = self.rng.choice(("%a", "%b") if uniform else ("%a", "%id", "%id"))
        return self.convert(source, I32, type, uniform)

    def operand(self, type, uniform, depth=0):
        """A value that may also be a constant, or uniform where it need not be."""
        if self.chance(0.25):
            return self.constant(type)
        return self.value(type, uniform or self.chance(0.2), depth)

    def value(self, type, uniform, depth=1):
        if depth <= 0:
            return self.leaf(type, uniform)
        if type == I1 and self.chance(0.6):
            return self.condition(uniform)
        makers = [self._select, self._cast, *[self._float if type.floating else self._integer] * 5]
        makers += [self._shuffle] * bool(type.count) + [self._compare] * 3 * (type.element == "i1")
        return self.rng.choice(makers)(type, uniform, depth - self.rng.randint(1, 2))

    def condition(self, uniform):
        """An i1 that is seldom constant."""
        if self.clocks and self.chance(0.4):
            time = self.read(self.rng.choice(self.clocks[-2:]))
            when = self.rng.randrange(3) if uniform else self.emit(f"urem i32 %id, {self.rng.randint(3, 6)}")
            return self.emit(f"icmp {self.rng.choice(('eq', 'eq', 'ne'))} i32 {time}, {when}")
        kind = self.rng.random()
        if kind < 0.25:
            return self.leaf(I1, uniform)
        if kind < 0.35:
            return self._integer(I1, uniform, self.rng.randint(0, 1))
        if kind < 0.55:
            return self._compare(I1, uniform, 0)
        if kind < 0.7 and not uniform:
            return self.emit(f"icmp {self.rng.choice(_INT_PREDICATES)} i32 %id, {self.rng.randrange(36)}")
        bits = self.emit(f"and i32 {self.leaf(I32, uniform)}, {self.rng.choice((1, 1, 2, 3, 4, 9))}")
        return self.emit(f"icmp {self.rng.choice(('eq', 'ne'))} i32 {bits}, 0")

    def below(self, limit, uniform):
        operation = f"urem i32 {{}}, {limit}" if limit & limit - 1 else f"and i32 {{}}, {limit - 1}"
        return self.emit(operation.format(self.leaf(I32, uniform)))

    def _compare(self, type, uniform, depth):
        compared = self.rng.choice([each for each in self.types if not type.count or each.width <= 64])
        compared = type.of(compared.element)
        a, b = self.value(compared, uniform, depth), self.operand(compared, uniform)
        if compared.floating:
            return self.emit(f"fcmp {self.rng.choice(_FLOAT_PREDICATES)} {compared} {a}, {b}")
        return self.emit(f"icmp {self.rng.choice(_INT_PREDICATES)} {compared} {a}, {b}")

    def _select(self, type, uniform, depth):
        condition = self.condition(uniform or self.chance(0.3))
        a, b = self.operand(type, uniform, depth), self.operand(type, uniform)
        return self.emit(f"select i1 {condition}, {type} {a}, {type} {b}")

    def _cast(self, type, uniform, depth):
        source = self.rng.choice(self.types)
        return self.convert(self.value(source, uniform, depth), source, type, uniform)

    def _shuffle(self, type, uniform, depth):
        a, b = self.value(type, uniform, depth), self.operand(type, uniform)
        mask = ", ".join(f"i32 {self.rng.randrange(2 * type.count)}" for _ in range(type.count))
        return self.emit(f"shufflevector {type} {a}, {type} {b}, {type.of('i32')} <{mask}>")

    def _apply(self, table, type, uniform, first):
        name = self.rng.choice([*table])
        if name == "fma" and type.width == 16:  # a host may round it twice
            name = "fabs"
        args = [first, *(self.operand(type, uniform) for _ in range(table[name] - 1))]
        return self.intrinsic(f"{name}.{type.suffix}", type, *(f"{type} {arg}" for arg in args))

    def _float(self, type, uniform, depth):
        a = self.value(type, uniform, depth)
        if self.chance(0.15):
            a = self.emit(f"fneg {type} {a}")
        if self.chance(0.3):
            return self._apply(_FLOAT_INTRINSICS, type, uniform, a)
        op = "fdiv" if self.chance(0.04) else self.rng.choice(("fadd", "fsub", "fmul"))
        return self.emit(f"{op} {type} {a}, {self.operand(type, uniform, depth)}")

    def _integer(self, type, uniform, depth):
        a, kind = self.value(type, uniform, depth), self.rng.random()
        if kind < 0.12 and type.width > 1:
            return self._apply(_INT_INTRINSICS, type, uniform, a)
        b = self.operand(type, uniform, depth)
        op = self.rng.choice(("add", "add", "sub", "mul", "and", "or", "xor", "xor"))
        if type.width == 1:
            op = self.rng.choice(("and", "or", "xor"))
        elif kind < 0.3:
            op = self.rng.choice(("shl", "lshr", "ashr"))
            b = self.emit(f"and {type} {b}, {type.splat((1 << type.width.bit_length() - 1) - 1)}")
        elif kind < 0.33 and type.bits <= 64:
            op = self.rng.choice(("udiv", "urem", "sdiv", "srem"))
            positive = self.emit(f"lshr {type} {b}, {type.splat(self.rng.randrange(1, type.width))}")
            b = self.emit(f"or {type} {positive}, {type.splat(1)}")
        return self.emit(f"{op} {type} {a}, {b}")

    def without_nan(self, value, type):
        if not type.floating:
            return value
        ordered = self.emit(f"fcmp ord {type} {value}, {value}")
        return self.emit(f"select {type.of('i1')} {ordered}, {type} {value}, {type} {type.splat('7.0')}")

    def convert(self, value, source, type, uniform):
        if source == type:
            return value
        if source.bits == type.bits and self.chance(0.6):
            return self.emit(f"bitcast {source} {self.without_nan(value, source)} to {type}")
        if source.count == type.count:
            return self._convert_elements(value, source, type)
        if source.count:
            element = self.emit(f"extractelement {source} {value}, i32 {self._position(source, uniform)}")
            return self.convert(element, source.scalar, type, uniform)
        element = self.convert(value, source, type.scalar, uniform)
        alike = [each for each in self.readable if each.type == type and (each.uniform or not uniform)]
        rest = self.read(self.rng.choice(alike)) if alike else self.constant(type)
        position = self._position(type, uniform)
        return self.emit(f"insertelement {type} {rest}, {type.element} {element}, i32 {position}")

    def _position(self, type, uniform):
        if self.chance(0.2):
            return self.below(type.count, uniform or self.chance(0.5))
        return self.rng.randrange(type.count)

    def _convert_elements(self, value, source, type):
        widths = {source.width, type.width}
        if source.floating and type.floating:
            op = "fpext" if type.width > source.width else "fptrunc"
            step = "float" if widths == {16, 64} else None
        elif source.floating or type.floating:
            op = self.rng.choice(("sitofp", "uitofp") if type.floating else ("fptosi", "fptoui"))
            step = None if widths <= {8, 16, 32, 64} else "i32"
        else:
            op, step = "trunc" if type.width < source.width else self.rng.choice(("zext", "sext")), None
        if step:  # the host would need a run-time library to go there at once
            middle = type.of(step)
            return self._convert_elements(self._convert_elements(value, source, middle), middle, type)
        if op.startswith("fpto"):
            return self.intrinsic(f"{op}.sat.{type.suffix}.{source.suffix}", type, f"{source} {value}")
        return self.emit(f"{op} {source} {value} to {type}")

    def across_lanes(self, uniform):
        """An i1 by way of cross-lane operations, the same whichever lanes run them together."""
        mask, kind = f"i{self.wave_size}", self.rng.randrange(4)

        def ballot(condition):
            return self.intrinsic(f"amdgcn.ballot.{mask}", mask, f"i1 {condition}")

        lane = self.intrinsic("amdgcn.mbcnt.lo", I32, "i32 -1", "i32 0")
        if self.wave_size == 64:
            lane = self.intrinsic("amdgcn.mbcnt.hi", I32, "i32 -1", f"i32 {lane}")
        if kind == 0:
            votes = ballot(self.condition(uniform))
            own = self.emit(f"lshr {mask} {votes}, {self.convert(lane, I32, Type(mask), uniform)}")
            return self.emit(f"trunc {mask} {own} to i1")
        if kind == 1:
            votes, active = ballot(self.condition(uniform)), ballot("true")
            return self.emit(f"icmp eq {mask} {self.emit(f'or {mask} {votes}, {active}')}, {active}")
        value = self.leaf(I32, uniform)
        if kind == 2:
            most = self.intrinsic("amdgcn.wave.reduce.umax.i32", I32, f"i32 {value}", "i32 0")
            return self.emit(f"icmp uge i32 {most}, {value}")
        address = self.emit(f"shl i32 {lane}, 2")
        own = self.intrinsic("amdgcn.ds.bpermute", I32, f"i32 {address}", f"i32 {value}")
        return self.emit(f"trunc i32 {own} to i1")
