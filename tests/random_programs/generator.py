"""Random kernels that always end, and whose output does not depend on the order of the work-items."""

from typing import NamedTuple

from tests.random_programs.memory import PRIVATE, Memory
from tests.random_programs.program import AREA, PARAMETERS, Function, Program, Statement
from tests.random_programs.values import I1, I32, OTHER_TYPES, Values, Variable

_MAX_DEPTH = 4
# How often each kind of statement is chosen. A program leaves some kinds out, to have more of the rest.
_ALWAYS = {"assign": 10, "mark": 3}
_SOMETIMES = {
    **{"load": 3, "store": 3, "own_atomic": 0.5, "shared_atomic": 0.5, "across_lanes": 0.7, "swap": 1.5},
    **{"branch": 4, "loop": 3, "graph": 2, "switch": 0.7, "guarded": 0.7, "jump": 6, "leave": 1},
}
_MOSTLY_CONTROL = {"assign": 2, "mark": 2, "branch": 1, "loop": 4, "graph": 2, "jump": 12, "leave": 0.5}
_NESTING = ("branch", "loop", "graph", "switch", "guarded")


class Callee(NamedTuple):
    """Functions with one signature, so that a pointer can choose between them."""

    names: list
    params: list  # of (type, is it passed in SGPRs)
    results: list
    lent: str  # the type and attributes of %lent, which points to an array of the caller's

    @property
    def result(self):
        return f"{{{', '.join(map(str, self.results))}}}"


class Scope(NamedTuple):
    depth: int = 0
    targets: tuple = ()  # of jumps: a label, and the fuel that going back to it burns, or None
    together: bool = False  # must every work-item run all of this?


class _Writer:
    """Writes one function. Each kind of statement is a method, which adds to `values.lines`."""

    def __init__(self, function, values, weights, callees, areas, lanes):
        self.function, self.values, self.weights, self.callees = function, values, weights, callees
        self.rng, self.chance = values.rng, values.chance
        self.memory = Memory(values, areas, lanes)
        self.uniform_share = self.rng.choice((0.2, 0.5, 0.5, 0.8))
        self.variables = []
        self.trace = self.slot(I32, False)  # a hash of the blocks that the work-item went through
        self.signature = None
        self.left = 0

    def add(self, *parts):
        self.values.lines += parts

    def uniform(self):
        return self.chance(self.uniform_share)

    def labels(self, count):
        return [self.values.name("b") for _ in range(count)]

    def slot(self, type, uniform, initial="zeroinitializer"):
        name = self.values.name("%v")
        self.function.slots.append(f"{name} = alloca {type}, addrspace(5)")
        self.function.slots.append(f"store {type} {initial}, ptr addrspace(5) {name}")
        return Variable(name, type, uniform)

    def statement(self, write, *args):
        outer, self.values.lines = self.values.lines, []
        write(*args)
        made, self.values.lines = Statement(self.values.lines), outer
        return made

    def declare(self, variable, given=None):
        def initialise():
            loaded = self.chance(0.7)
            make = self.memory.input if loaded else self.values.operand
            self.values.write(variable, given or make(variable.type, variable.uniform))

        self.function.body.append(self.statement(initialise))
        self.variables.append(variable)
        self.values.readable.append(variable)

    def body(self, scope, most=3):
        statements = []
        for _ in range(self.rng.randint(1, most) if scope.depth else self.left):
            if self.left <= 0 and (statements or not scope.depth):
                break
            self.left -= 1
            kinds = [kind for kind in self.weights if self._allowed(kind, scope)]
            (kind,) = self.rng.choices(kinds, [self.weights[kind] for kind in kinds])
            statements.append(self.statement(getattr(self, kind), scope))
        return statements

    def _allowed(self, kind, scope):
        if kind in _NESTING:
            return scope.depth < _MAX_DEPTH and self.left > 0
        needs = {"jump": scope.targets, "exchange": scope.together, "call": self.callees}
        return needs.get(kind, kind != "leave" or "exchange" not in self.weights)

    def nested(self, scope, *targets, together=False, most=3):
        return self.body(Scope(scope.depth + 1, scope.targets + targets, together), most)

    def pick(self, type=None):
        return self.rng.choice([each for each in self.variables if each.type == type] or self.variables)

    def set_some(self, value, type):
        variable = self.pick(type)
        self.values.write(variable, self.values.convert(value, type, variable.type, variable.uniform))

    def assign(self, scope):
        variable = self.pick()
        self.values.write(variable, self.values.operand(variable.type, variable.uniform, 2))

    def mark(self, scope):
        values = self.values
        mixed = values.emit(f"mul i32 {values.read(self.trace)}, 33")
        values.write(self.trace, values.emit(f"add i32 {mixed}, {values.operand(I32, False)}"))

    def swap(self, scope):
        a = self.pick()
        b = self.pick(a.type)
        old = self.values.read(a)
        self.values.write(a, self.values.read(b))
        self.values.write(b, old)

    def load(self, scope):
        variable = self.pick()
        self.values.write(variable, self.memory.load(variable.type, variable.uniform))

    def store(self, scope):
        variable = self.pick()
        self.memory.store(self.values.read(variable), variable.type)

    def own_atomic(self, scope):
        self.set_some(*self.memory.own_atomic())

    def shared_atomic(self, scope):
        self.memory.shared_atomic()

    def exchange(self, scope):
        type = self.pick().type
        self.set_some(self.memory.exchange(type), type)

    def across_lanes(self, scope):
        self.set_some(self.values.across_lanes(self.uniform()), I1)

    def _keeps_together(self, scope):
        """Barriers may go where only kernel arguments decide, and from where nothing jumps."""
        return scope.together and self.chance(0.4)

    def branch(self, scope):
        then, otherwise, join = self.labels(3)
        together = self._keeps_together(scope)
        condition = (
            self.values.emit("trunc i32 %b to i1") if together else self.values.condition(self.uniform())
        )
        self.add(f"br i1 {condition}, label %{then}, label %{otherwise}")
        for label in self.rng.sample((then, otherwise), 2):
            body = self.nested(scope, together=together) if self.chance(0.75) else []
            self.add(f"{label}:", body, f"br label %{join}")
        self.add(f"{join}:")

    def switch(self, scope):
        *arms, join = self.labels(self.rng.randint(3, 5))
        numbers = self.rng.sample(range(8), self.rng.randint(2, 6))
        cases = " ".join(f"i32 {number}, label %{self.rng.choice(arms)}" for number in numbers)
        self.add(f"switch i32 {self.values.below(8, self.uniform())}, label %{arms[0]} [{cases}]")
        for label, following in zip(arms, [*arms[1:], join], strict=True):
            self.add(
                f"{label}:", self.nested(scope, most=1), f"br label %{self.rng.choice((following, join))}"
            )
        self.add(f"{join}:")

    def guarded(self, scope):
        """A variable that is undefined on the path that does not read it."""
        define, middle, use, join = self.labels(4)
        condition, type = self.values.condition(self.uniform()), self.pick().type
        variable = self.slot(type, self.uniform(), "undef")
        self.add(f"br i1 {condition}, label %{define}, label %{middle}", f"{define}:")
        self.values.write(variable, self.values.value(type, variable.uniform))
        self.add(f"br label %{middle}", f"{middle}:", self.nested(scope))
        self.add(f"br i1 {condition}, label %{use}, label %{join}", f"{use}:")
        self.set_some(self.values.read(variable), type)
        self.add(f"br label %{join}", f"{join}:")

    def loop(self, scope):
        values, together = self.values, self._keeps_together(scope)
        header, latch, done = self.labels(3)
        counter = self.slot(I32, True)
        bound = values.emit("and i32 %a, 3") if together else values.below(4, self.uniform())
        values.write(counter, 0)
        if self.chance(0.3):
            self.add(f"br i1 {values.emit(f'icmp eq i32 {bound}, 0')}, label %{done}, label %{header}")
        else:
            self.add(f"br label %{header}")
        values.readable.append(counter)
        self.memory.counters.append(counter)
        values.clocks.append(counter)
        exits = () if together else ((latch, None), (done, None), (done, None))
        self.add(f"{header}:", self.nested(scope, *exits, together=together, most=4))
        self.memory.counters.pop()
        values.clocks.pop()
        self.add(f"br label %{latch}", f"{latch}:")
        count = values.read(counter)
        values.write(counter, values.emit(f"add i32 {count}, 1"))
        if self.chance(0.5):
            self.add(f"br i1 {values.emit(f'icmp ult i32 {count}, {bound}')}, label %{header}, label %{done}")
        else:
            self.add(f"br i1 {values.emit(f'icmp eq i32 {count}, {bound}')}, label %{done}, label %{header}")
        self.add(f"{done}:")

    def graph(self, scope):
        """Blocks with any edges between them."""
        labels, fuel = self.labels(self.rng.randint(3, 6)), self.slot(I32, True)
        self.values.write(fuel, self.rng.randint(2, 4))
        self.values.clocks.append(fuel)
        for position, label in enumerate(labels):
            targets = [(each, fuel if at < position else None) for at, each in enumerate(labels)]
            inner = Scope(targets=(*targets, *targets, *scope.targets))
            self.add([self.statement(self.jump, inner)] if self.chance(0.85) else [])
            self.add(f"br label %{label}", f"{label}:")
            if label is not labels[-1] and self.chance(0.8):
                targets[position] = (label, fuel)
                self.add(self.nested(scope, *targets, most=2))
        self.values.clocks.pop()

    def jump(self, scope):
        values, (go, stay) = self.values, self.labels(2)
        label, fuel = self.rng.choice(scope.targets)
        condition = values.condition(self.uniform())
        if fuel:
            rest = values.emit(f"sub i32 {values.read(fuel)}, 1")
            values.write(fuel, rest)
            condition = values.emit(f"and i1 {condition}, {values.emit(f'icmp sge i32 {rest}, 0')}")
        arms = [go, stay] if fuel or self.chance(0.7) else [stay, go]
        self.add(f"br i1 {condition}, label %{arms[0]}, label %{arms[1]}", f"{go}:")
        if self.chance(0.5):
            self.add([self.statement(self.rng.choice((self.mark, self.assign)), scope)])
        self.add(f"br label %{label}", f"{stay}:")
        ahead = [label for label, fuel in scope.targets if not fuel]
        if ahead and self.chance(0.15):
            self.add(f"br label %{self.rng.choice(ahead)}", f"{self.labels(1)[0]}:")

    def leave(self, scope):
        out, stay = self.labels(2)
        self.add(f"br i1 {self.values.condition(self.uniform())}, label %{out}, label %{stay}", f"{out}:")
        if self.signature or self.chance(0.5):
            self.finish()
        else:
            self.add("br label %end")
        self.add(f"{stay}:")

    def finish(self):
        if not self.signature:
            self.memory.report(self.values.read(self.trace), I32, AREA)
            self.add("ret void")
            return
        type, result = self.signature.result, "poison"
        for position, each in enumerate(self.signature.results):
            value = self.values.leaf(each, False) if position else self.values.read(self.trace)
            result = self.values.emit(f"insertvalue {type} {result}, {each} {value}, {position}")
        self.add(f"ret {type} {result}")

    def call(self, scope):
        values, callee = self.values, self.rng.choice(self.callees)
        if callee is not self.signature:
            self._call(callee, values.below(2, self.uniform()))
            return
        again, join = self.labels(2)
        self.add(f"br i1 {values.emit('icmp ne i32 %depth, 0')}, label %{again}, label %{join}", f"{again}:")
        self._call(callee, values.emit("sub i32 %depth, 1"))
        self.add(f"br label %{join}", f"{join}:")
        self.callees = [each for each in self.callees if each is not callee]

    def _call(self, callee, depth):
        values, target = self.values, f"@{callee.names[0]}"
        if len(callee.names) > 1:
            target = values.emit(
                f"select i1 {values.condition(self.uniform())}, ptr {target}, ptr @{callee.names[1]}"
            )
        lent = "%array" if "%array" in self.memory.areas else "poison"
        args = [PARAMETERS, f"i32 {depth}", f"{callee.lent} {lent}"]
        for type, inreg in callee.params:
            args.append("i32 inreg %b" if inreg else f"{type} {values.operand(type, False)}")
        results = values.emit(f"call {callee.result} {target}({', '.join(args)})")
        for position, type in enumerate(callee.results):
            value = values.emit(f"extractvalue {callee.result} {results}, {position}")
            if position:
                self.set_some(value, type)
            else:
                values.write(self.trace, values.emit(f"xor i32 {value}, {values.read(self.trace)}"))

    def write(self, variables, statements):
        function = self.function
        for position, (type, inreg) in enumerate(self.signature.params if self.signature else ()):
            self.declare(self.slot(type, inreg), f"%p{position}")
        for type in (I32, I1, *self.rng.choices(self.values.types, k=variables)):
            self.declare(self.slot(type, self.uniform()))
        self.left = statements
        function.body += self.body(Scope(together="exchange" in self.weights))
        function.body.append(self.statement(self.add, "br label %end", "end:"))
        for position, variable in enumerate(self.values.readable):
            if self.chance(0.4 if self.signature else 0.8):
                function.body.append(self.statement(self._report, variable, position))
        function.ending = self.statement(self.finish).parts

    def _report(self, variable, position):
        self.memory.report(self.values.read(variable), variable.type, AREA + 16 + 32 * (position % 60))


def _signature(rng, types, number, has_arrays):
    count = rng.choice((0, 1, 2, 3, 6, 26))
    params = [(I32, True) if rng.random() < 0.15 else (rng.choice(types), False) for _ in range(count)]
    names = [f"f{number}", f"g{number}"][: rng.choice((1, 1, 2))]
    lent = PRIVATE + f" byval([{AREA} x i8]) align 8" * (has_arrays and rng.random() < 0.3)
    return Callee(names, params, [I32, *rng.choices(types, k=rng.choice((0, 1, 1, 3)))], lent)


def _header(callee, name):
    params = [f"{type}{' inreg' * inreg} %p{at}" for at, (type, inreg) in enumerate(callee.params)]
    params[:0] = [PARAMETERS, "i32 %depth", f"{callee.lent} %lent"]
    return f"define internal {callee.result} @{name}({', '.join(params)}) convergent noinline"


def _array(rng):
    if rng.random() < 0.9:
        return f"%array = alloca [{AREA // 4} x i32], align {rng.choice((8, 16, 64))}, addrspace(5)"
    extra = f"%extra = and i32 {rng.choice(('%a', '%id'))}, 7\n%words = add i32 %extra, {AREA // 4}"
    return f"{extra}\n%array = alloca i32, i32 %words, align 8, addrspace(5)"


def generate(rng, wave_size):
    types = [I32, I32, I1, *rng.sample(OTHER_TYPES, rng.choice((0, 1, 1, 2, 3)))]
    weights = _ALWAYS | {kind: weight for kind, weight in _SOMETIMES.items() if rng.random() < 0.7}
    if rng.random() < 0.3:
        types, weights = [I32, I1], _MOSTLY_CONTROL
    areas = ["%row", *(name for name in ("%tile", "%array") if rng.random() < 0.2)]
    callees = [
        _signature(rng, types, number, "%array" in areas)
        for number in range(rng.choice((0,) * 12 + (1, 1, 2)))
    ]
    barriers = rng.random() < 0.08
    lanes = wave_size + 6 if barriers else rng.choice((wave_size - 3, *[wave_size] * 4, wave_size + 6))
    functions = []

    def add(name, header, callee, reachable, variables, statements):
        functions.append(Function(name, header, _array(rng)))
        own = weights | {"call": 6} | ({"exchange": 8} if barriers and not callee else {})
        lent = ["%lent"] * (callee is not None and "%array" in areas)
        writer = _Writer(functions[-1], Values(rng, types, wave_size), own, reachable, areas + lent, lanes)
        writer.signature = callee
        writer.write(variables, statements)

    parameters = PARAMETERS.replace(" %in", " noalias %in") if rng.random() < 0.8 else PARAMETERS
    if rng.random() < 0.1:  # preloaded into SGPRs
        parameters = parameters.replace(" %", " inreg %")
    header = f"define amdgpu_kernel void @kernel({parameters})"
    if rng.random() < 0.4:
        header += f' "amdgpu-flat-work-group-size"="1,{rng.choice((lanes, 256))}"'
    add(
        "kernel",
        header,
        None,
        callees,
        rng.choice((1, 2, 3, 4, 6, 10, 16)),
        rng.randint(4, 10 if callees else 18),
    )
    for position, callee in enumerate(callees):
        for name in callee.names:
            reachable = callees[position + (rng.random() < 0.7) :]
            add(name, _header(callee, name), callee, reachable, rng.choice((0, 1, 2, 8)), rng.randint(1, 6))
    return Program(functions, 1 + (rng.random() < 0.05), lanes, rng.random() < 0.7, rng.random() < 0.93)
