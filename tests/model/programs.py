"""Whole vertex programs, drawn at random as source text.

In a *restless* program each vertex hashes all that it sees, and its hash decides what it does, so any slip in
any superstep shows. A *converging* program has one answer whenever its messages arrive, so it can use the
hints.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import vertexflow as vf

PRIME = 1_000_003
SUPERSTEPS = 9


def mix(first, second):
    return (int(first) * 7919 + int(second) * 104_729 + 17) % PRIME


class Offer(NamedTuple):
    price: float = 2.5
    count: np.int32 = 3


def cheapest(a, b):
    return Offer(min(a.price, b.price), a.count + b.count)


@dataclass
class Drawn:
    kind: type
    source: str
    first_message: object  # None if a run cannot start with one
    hints: tuple  # the switches that cannot change its answer
    statements: tuple = ()


class Messages(NamedTuple):
    """One kind of message, as the pieces of source that use it."""

    declaration: str
    value: str
    listening: str
    along: str | None
    first: object


KINDS = {
    "sums": Messages('float, "sum"', "v.digest", "self.note(v, v.message * 4)", "message * weight + 1", 2.5),
    "least": Messages(
        'int, "min"', "v.digest", "self.note(v, v.message % PRIME)", "message + int(weight)", 7
    ),
    "records": Messages(
        "Offer, cheapest",
        "Offer(v.digest / 2, 1)",
        "self.note(v, mix(v.message.price * 8, v.message.count))",
        "Offer(message.price + weight, message.count)",
        Offer(1.5, 2),
    ),
    "medians": Messages(
        "float",
        "v.digest / 2",
        "heard = v.messages; heard.sort(); self.note(v, heard[len(v.messages) // 2] * 8 if len(heard) else "
        "1)",
        "message * weight",
        2.5,
    ),
    "inboxes": Messages(
        "Offer",
        "Offer(v.digest, v.index)",
        "self.note(v, sum([mix(offer.price * 4, offer.count) for offer in v.messages]) + len(v.messages))",
        "Offer(message.price * weight, message.count)",
        Offer(1.5, 2),
    ),
    "vectors": Messages(
        'float, "sum", size=3',
        "v.history",
        "self.note(v, v.message[0] * 8 + v.message[2] * 16)",
        "message * weight + 1",
        np.array([1.5, 0.0, 2.0]),
    ),
    "lists": Messages(
        "list[int]", "[v.digest + at for at in range(v.digest % 4)]", "self.hash_lists(v)", None, None
    ),
}

RESTLESS = """
class Restless(vf.Program):
    simple = {simple}

    chances: np.ndarray  # in percent, for each statement and superstep
    turns: np.ndarray
    last: int
    favourite: vf.VertexIndex = 0
    salt: int = 0

    digest = vf.State(int)
    history = vf.State(float, default=0.5, size=3)
    friend = vf.State(vf.VertexIndex)
    bias = vf.Input(int, default=3)
    marks = vf.Scratch(int, size=2)
    message = vf.Message({declaration})
{extras}

    total = vf.Aggregator("sum", int)
    least = vf.Aggregator("min")
    highest = vf.Aggregator("max", int, cumulative=True)
    histogram = vf.Aggregator("sum", size=3)

    def compute(self, v):
        self.note(v, mix(v.index + v.bias, self.salt + v.has_message + v.degree))
        self.note(v, self.histogram.value[1] + self.total.value)
        v.history[self.superstep % 3] += math.floor(math.sqrt(v.digest))
        v.friend = self.favourite if v.digest % 2 else v.digest % self.num_vertices
{statements}
        self.total.add(v.digest)
        self.least.add(v.digest / 4)
        self.highest.add(v.digest)
        self.histogram.add(v.history)
        self.histogram.add_at(v.digest % 3, 1.0)

    def does(self, v, statement):
        return mix(v.digest, statement) % 100 < self.chances[statement * SUPERSTEPS + self.superstep]

    def note(self, v, number):
        v.digest = mix(v.digest, number)

    def master(self):
        self.salt = mix(self.active, min(self.least.value, PRIME) + max(self.highest.value, 0))
        turn = self.turns[self.superstep]
        self.direction = {directions}[turn] if turn < 4 else self.direction
        self.early ^= {may_hint} and turn == 4
        if turn > 5:
            self.wake_all()
        if self.superstep == self.last:
            self.stop()
{methods}
"""

# A program has only the methods that it calls, because merely mentioning a verb changes the engine's loops.
METHODS = {
    "hash_lists": """
        heard = 0
        for items in v.messages:
            digest = len(items)
            for item in items:
                digest = mix(digest, item)
            heard += digest
        self.note(v, heard)""",
    "hash_edges": """
        around = v.out_weight + v.in_degree * 3 + v.out_degree * 5
        for target, weight in v.out_edges:
            around += target * weight
        for source, weight in v.in_edges:
            around += source * weight * 2
        for at, neighbor in enumerate(v.neighbors):
            around += at * neighbor
        self.note(v, around * 4)""",
    "count_mutual": """
        mutual = 0
        for target in v.out_neighbors:
            self.marks[2 * target + 1] += 1
        for source in v.in_neighbors:
            mutual += self.marks[2 * source + 1]
        for target in v.out_neighbors:
            self.marks[2 * target + 1] = 0
        self.note(v, mutual)""",
    "hash_times": """
        for at, (source, weight) in enumerate(v.in_edges):
            self.note(v, mix(source + weight * 4, v.in_edges.time[at] + 9))
        for at in range(len(v.out_edges)):
            self.note(v, mix(v.out_neighbors[at], v.out_edges.time[at] + 9))""",
    "wear_edges": """
        wear = v.out_edges.wear
        for at in range(v.out_degree):
            self.note(v, wear[at])
            if v.digest % 3:
                v.out_edges.wear[at] = v.digest""",
    "remove_some": """
        if v.out_degree and v.digest % 3 == 0:
            v.remove_out_edge(v.digest % v.out_degree)
            v.remove_out_edge(-1)
        if v.in_degree and v.digest % 4 == 0:
            v.remove_in_edge(v.digest % v.in_degree)""",
}
MOST_STATEMENTS = 28


# Ways for `along` to go on from its usual result: its further parameters, and its last line.
ALONG_ENDINGS = [
    (", weight", "return {}"),
    (", weight", "return None if weight == 7 else {}"),
    (", weight, time", "return {} if time % 3 else None"),
    (", time", "weight = time * time / 4; return {}"),
]


def restless(random, messages, on_edges=False):
    """`on_edges` lets it read the edge data "time", keep state on edges, drop messages and remove edges."""
    how, simple = KINDS[messages], random.random() < 0.3
    statements = [how.listening, "v.vote_to_halt()", "v.retire()"]
    optional = [
        (0.8, [f"v.broadcast({how.value})"]),
        (0.4, [f"v.send(v.friend, {how.value})"]),
        (0.2, [f"for source in v.in_neighbors: v.send(source, {how.value})"]),
        (0.3, [how.listening]),
        (0.3, ["v.vote_to_halt()"]),
        (0.3, ["self.hash_edges(v)"]),
        (0.3, ["self.count_mutual(v)"]),
        (0.4, ["v.schedule(v.digest % 5 - 1.5)", "self.note(v, v.is_due + 2 * max(self.current_key, -9.0))"]),
        (0.3, ["self.note(v, v.randrange(1000) + v.random() * 2**20)"]),
        (0.3, ["v.ask(v.friend)", "self.note(v, v.their_digest + v.their_history[1] * 2)"]),
        (0.3, ["self.log.add(Offer(v.digest / 2, self.superstep))"]),
        (0.2, ["v.schedule(math.inf if v.digest % 2 else v.digest)"]),
    ]
    if on_edges:
        optional += [(0.6, ["self.wear_edges(v)"]), (0.6, ["self.remove_some(v)"])]
        optional += [(0.5, ["self.hash_times(v)"])] * (not simple)
    statements += [line for share, lines in optional if random.random() < share for line in lines]
    statements = [statements[at] for at in random.permutation(len(statements))]
    body = "\n".join(
        f"        if self.does(v, {at}):\n            {line}" for at, line in enumerate(statements)
    )
    methods = [f"\n    def {name}(self, v):{text}" for name, text in METHODS.items() if name in body]
    has_along = how.along and random.random() < (0.7 if on_edges else 0.5)
    if has_along:
        more, ending = ALONG_ENDINGS[random.integers(2 if simple else 4) if on_edges else 0]
        methods.append(f"\n    def along(self, message{more}):\n        {ending.format(how.along)}")
    if removes := "remove_some" in body:
        methods = [method.replace("v.neighbors", "v.out_neighbors") for method in methods]
    # Hints concern only broadcasts, so a program without any must be the same under all of them.
    may_hint = "broadcast" not in body and "," in how.declaration
    source = RESTLESS.format(
        simple=simple,
        declaration=how.declaration,
        statements=body,
        extras="    their_digest, their_history = vf.Lookup(digest), vf.Lookup(history)\n" * ("v.ask" in body)
        + "    log = vf.Output(Offer)\n" * ("self.log" in body)
        + "    time = vf.EdgeInput(int)\n" * any("time" in method for method in methods)
        + "    wear = vf.EdgeState(int, default=5)\n" * ("wear" in body),
        directions=("out", "in", "both", "out" if has_along or removes else "neighbors"),
        may_hint=may_hint,
        methods="\n".join(methods),
    )
    return Drawn(defined(source, "Restless"), source, how.first, ("early", "in_place") * may_hint, statements)


def restless_settings(random, drawn, size):
    """Parameters under which anything from no vertex to all of them takes each step."""
    chances = np.zeros((MOST_STATEMENTS, SUPERSTEPS), int)
    for at, line in enumerate(drawn.statements):
        shares = [100, 100, 100, 60, 5]
        if "retire" in line or "halt" in line:
            shares = [0, 0, 15, 95] if "retire" in line else [0, 70, 100, 100]
        chances[at] = np.resize(random.choice(shares, random.choice([1, 1, 2, SUPERSTEPS])), SUPERSTEPS)
    one, other = random.integers(0, size, 2).tolist()
    settings = {
        "chances": chances.ravel(),
        "turns": random.integers(random.choice([0, 4, 5]), random.choice([6, 9]), SUPERSTEPS),
        "last": random.choice([1, SUPERSTEPS - 1, SUPERSTEPS - 1]).item(),
        "favourite": one,
        "bias": [{}, {other: 9}, random.integers(0, 9, size).tolist()][random.integers(3)],
        "direction": str(random.choice(["out", "in", "both"])),
    }
    if random.random() < 0.3:
        settings["digest"] = {one: 11}
    return settings | {hint: random.random() < 0.5 for hint in drawn.hints}


CONVERGING = """
class Converging(vf.Program):
    order = "ascending"
    simple = {simple}
    relaxed_order = {relaxed}

    turns: np.ndarray

    cost = vf.State(float, default=math.inf)
    untold = vf.State(bool, output=False)
    message = vf.Message(float, "{combine}", improving={improving})

    def compute(self, v):
        if {sign}v.message < v.cost:
            v.cost, v.untold = {sign}v.message, True
            {schedule}
        if {telling}:
            {tell}
            v.untold = False
        {halt}
        if v.cost == 0 and not v.untold:  # nothing costs less
            {retire}
        {halt_again}
{along}
    def master(self):
        turn = self.turns[self.superstep] if self.superstep < len(self.turns) else 0
        self.early ^= turn == 1
        self.in_place ^= turn == 2
        if turn == 3:
            self.wake_all()
"""


def converging(random, on_edges=False):
    """Cheapest paths, with the costs carried as they are or negated."""

    def one_of(*texts):
        return texts[random.integers(len(texts))]

    sign, has_keys = one_of("", "-"), random.random() < 0.6
    step = one_of("", "weight", "weight", "0.0 * weight")
    simple = random.random() < 0.2
    timed = bool(on_edges and step and not simple)
    step = one_of(step, "abs(time)") if timed else step
    dropping = one_of("", " if time else None" if timed else " if weight else None") * on_edges
    value = f"{sign}(v.cost + {one_of(0, 1)})"
    source = CONVERGING.format(
        simple=simple,
        relaxed=random.random() < 0.5,
        combine="max" if sign else "min",
        improving=random.random() < 0.7,
        sign=sign,
        schedule=f"v.schedule({one_of('v.cost', '-v.cost', 'v.cost * 1e-200', 'v.index % 3')})" * has_keys,
        telling="v.is_due" if has_keys else one_of("v.untold", "v.untold or self.superstep < 4"),
        tell=one_of(*[f"v.broadcast({value})"] * 4, f"for other in v.out_neighbors: v.send(other, {value})"),
        halt=one_of("v.vote_to_halt()", "if self.superstep > 3: v.vote_to_halt()"),
        retire=one_of(
            "pass", "v.retire()", *["for at in range(v.in_degree): v.remove_in_edge(at)"] * 2 * on_edges
        ),
        halt_again=one_of("", "v.vote_to_halt()"),
        along="\n    time = vf.EdgeInput(int)\n"
        * timed
        + f"\n    def along(self, message, weight{', time' * timed}):\n"
        f"        return message + {sign}{step}{dropping}\n" * bool(step),
    )
    return Drawn(defined(source, "Converging"), source, -1.0 if sign else 1.0, ("early", "in_place"))


def converging_settings(random, drawn):
    settings = {"turns": random.integers(0, 6, 30), "direction": str(random.choice(["out", "in", "both"]))}
    return settings | {hint: random.random() < 0.4 for hint in drawn.hints}


def defined(source, name):
    scope = {"__name__": "drawn", "math": math, "np": np, "vf": vf, "Offer": Offer, "cheapest": cheapest}
    scope |= {"mix": mix, "PRIME": PRIME, "SUPERSTEPS": SUPERSTEPS}
    exec(source, scope)
    return scope[name]


class Widest(vf.Program):
    """The widest path from the starts."""

    width = vf.State(float, default=-math.inf)
    message = vf.Message(float, combine="max", improving=True)

    def compute(self, v):
        if v.message > v.width:
            v.width = v.message
            v.broadcast(v.width)
        v.vote_to_halt()

    def along(self, message, weight):
        return min(message, weight + 1)
