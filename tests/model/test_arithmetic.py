"""Generated expressions give the same value compiled as interpreted, or raise in both.

The oracle is Python itself, one operation at a time. It applies only what the manual lists as different.
"""

import math
import random
from typing import NamedTuple

import numpy as np
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import vertexflow as vf

EXPRESSIONS, VERTICES = 40, 60
MASK = 2**64 - 1
INTEGERS = [0, 1, -1, 2, 3, -7, 10, 31, 63, 64, 65, 255, 2**31, -(2**32), 2**53 + 1, 2**63 - 1, -(2**63)]
LARGE = [MASK, 2**63, 2**64, 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9]
FLOATS = [
    0.0,
    -0.0,
    0.5,
    -0.5,
    1.0,
    -1.0,
    2.5,
    -3.0,
    0.1,
    2.675,
    1e-300,
    1e300,
    2.0**63,
    math.inf,
    -math.inf,
    math.nan,
]
FIELDS = {"a": int, "b": int, "u": np.uint64, "x": float, "y": float, "flag": bool}
ITEMS = {"i8": np.int8, "u8": np.uint8, "u32": np.uint32, "f32": np.float32}
RESULTS = {"real": float, "low": np.uint64, "raised": bool}

COMPARISONS = [f"{{}} {operator} {{}}" for operator in ("<", "<=", "==", "!=", ">=", ">")]
OF_BOTH = [f"{{}} {operator} {{}}" for operator in ("+", "-", "*", "//", "%")]
OF_BOTH += ["-{}", "+{}", "abs({})", "min({}, {})", "max({}, {}, {})", "divmod({}, {})[1]"]
OF_INTEGERS = [
    "{} & {}",
    "{} | {}",
    "{} ^ {}",
    "{} << ({} % 72 - 1)",
    "{} >> ({} % 72 - 1)",
    "{} ** ({} % 5)",
]
OF_INTEGERS += ["~(+{})", "int({})", "round({})", "math.floor({})"]
OF_FLOATS = [
    "{} / {}",
    "{} ** {}",
    "{} ** 2",
    "{} ** 3",
    "math.pow({}, {})",
    "math.atan2({}, {})",
    "round({}, 2)",
]
OF_FLOATS += [f"math.{name}({{}})" for name in ("sqrt", "log", "log2", "log1p", "exp", "sin", "acos", "sinh")]
ROUNDINGS = ["int({})", "round({})", "math.floor({})", "math.ceil({})", "math.trunc({})"]


class Node(NamedTuple):
    form: str
    parts: tuple
    bits: int  # where the manual says that it wraps around, or 0 for a float

    def __str__(self):
        return f"({self.form.format(*self.parts)})"


def integer(draw, depth):
    if not depth:
        name = draw.choice(["v.a", "v.b", "v.u", "v.flag", "v.i8[0]", "v.u8[0]", "v.u32[0]", None, None])
        value = draw.choice(INTEGERS + LARGE)
        return Node(name or str(value), (), 256 if name == "v.u" or (not name and value in LARGE) else 64)
    chance = draw.random()
    if chance < 0.1:
        return Node(draw.choice(ROUNDINGS), (real(draw, depth - 1),), 64)
    if chance < 0.25:
        operand = draw.choice([integer, real])
        form = draw.choice([*COMPARISONS, "not {}", "bool({})"])
        return Node(form, tuple(operand(draw, depth - 1) for _ in range(form.count("{}"))), 64)
    form = draw.choice(OF_BOTH + OF_INTEGERS)
    parts = tuple(integer(draw, draw.randrange(depth)) for _ in range(form.count("{}")))
    bits = parts[0].bits if "({} %" in form else max(part.bits for part in parts)
    if bits == 256 and form in ("{} % {}", "{} & {}"):
        form = f"({form}) + v.u * 0"  # what these leave may have 64 bits again, so make it wide for certain
    node = Node(form, parts, bits)
    # Python would work constants out before compiling, and without wrapping around.
    return node if "v." in str(node) else integer(draw, depth)


def real(draw, depth):
    if not depth:
        return Node(draw.choice(["v.x", "v.y", "v.f32[0]", "0.5", "3.0", "-2.0"]), (), 0)
    if draw.random() < 0.2:
        form = draw.choice(["float({})", "{} / {}", "{} * v.x", "v.y - {}"])
        node = Node(form, tuple(integer(draw, depth - 1) for _ in range(form.count("{}"))), 0)
    else:
        form = draw.choice(OF_BOTH + OF_FLOATS)
        node = Node(form, tuple(real(draw, draw.randrange(depth)) for _ in range(form.count("{}"))), 0)
    return node if "v." in str(node) else real(draw, depth)


def expected(node, v, differences):
    """Python's value, or None where it raises. It notes in `differences` if the manual's table applies."""
    values = [expected(part, v, differences) for part in node.parts]
    if None in values:
        return None
    if node.form == "{} / {}" and any(isinstance(value, int) and float(value) != value for value in values):
        differences.append(node)
        values = [float(value) for value in values]
    names = {f"p{at}": value for at, value in enumerate(values)}
    try:
        value = eval(node.form.format(*names), {"v": v, "math": math} | names)
    except (ArithmeticError, ValueError):
        return None
    if node.form == "{} ** 2" and value != values[0] * values[0]:
        differences.append(node)
        return values[0] * values[0]
    is_rounded = node.form in ROUNDINGS and not node.parts[0].bits
    if isinstance(value, complex) or (is_rounded and not -(2**63) <= value < 2**63):
        differences.append(node)
        return None
    if node.bits and not -(half := 2 ** (node.bits - 1)) <= value < half:
        differences.append(node)
        return (value + half) % (2 * half) - half
    return value


SOURCE = f"""
def compute(self, v):
    for at in range({EXPRESSIONS}):
        try:
            evaluate(v, at)
        except Exception:
            v.raised[at] = True
    v.vote_to_halt()
def keep_float(v, at, value):
    v.real[at] = float(value)
def keep_integer(v, at, value):
    v.real[at], v.low[at] = float(value), value & {MASK}
def evaluate(v, at):
"""


def program_of(nodes):
    source = SOURCE
    for at, node in enumerate(nodes):
        source += f"    if at == {at}: return keep_{'integer' if node.bits else 'float'}(v, at, {node})\n"
    exec(source, scope := {"math": math, "__name__": "generated"})
    members = {name: vf.State(kind, size=len(nodes)) for name, kind in RESULTS.items()}
    members |= {name: vf.Input(kind) for name, kind in FIELDS.items()}
    members |= {name: vf.Input(kind, size=1) for name, kind in ITEMS.items()}
    return type("Generated", (vf.Program,), members | {"compute": scope["compute"]})


def value_of(draw, kind):
    if kind is bool:
        return draw.random() < 0.5
    if np.dtype(kind).kind == "f":
        value = draw.choice([draw.choice(FLOATS), draw.uniform(-4, 4)])
        return value if kind is float else float(np.float32(max(min(value, 1e30), -1e30)))
    limits = np.iinfo(kind)
    edges = [
        value for value in [*INTEGERS, *LARGE, limits.min, limits.max] if limits.min <= value <= limits.max
    ]
    return draw.choice([draw.choice(edges), draw.randint(limits.min, limits.max), draw.randint(0, 9)])


@settings(max_examples=max(1, settings().max_examples // 12), phases=[Phase.generate])
@given(st.integers(0, 2**32))
def test_generated_expressions_agree(seed):
    draw = random.Random(seed)
    nodes = [draw.choice([integer, integer, real])(draw, draw.randint(1, 4)) for _ in range(EXPRESSIONS)]
    rows = [
        {name: value_of(draw, kind) for name, kind in FIELDS.items()}
        | {name: [value_of(draw, kind)] for name, kind in ITEMS.items()}
        for _ in range(VERTICES)
    ]
    inputs = {name: np.array([row[name] for row in rows], kind) for name, kind in (FIELDS | ITEMS).items()}
    program, graph = program_of(nodes)(**inputs), vf.Graph.from_edges(range(VERTICES), range(VERTICES))
    compiled, interpreted = (vf.run(graph, program, interpreted=way).fields for way in (False, True))

    def outcome(fields, vertex, at):
        raised, real, low = (fields[name][vertex, at].item() for name in ("raised", "real", "low"))
        return None if raised else (repr(real), low)

    for vertex, row in enumerate(rows):
        for at, node in enumerate(nodes):
            value = expected(node, type("Vertex", (), row), differences := [])
            wanted = None if value is None else (repr(float(value)), value & MASK if node.bits else 0)
            assert outcome(compiled, vertex, at) == wanted, f"{node} with {row}"
            assert differences or outcome(interpreted, vertex, at) == wanted, f"{node} with {row}"
