"""Pregel as the paper has it, in dicts and lists. It shares nothing with the engine but the declarations."""

import copy
import functools
import inspect
import math
import operator
from collections import defaultdict
from types import SimpleNamespace

import numpy as np

import vertexflow as vf

REDUCTIONS = {"sum": operator.add, "min": min, "max": max}


GOLDEN = 0x9E3779B97F4A7C15


def scramble(word):
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        word %= 2**64
        word = (word ^ word >> shift) * factor
    return word


def nothing(reduction, kind):
    if hasattr(kind, "_fields"):
        return kind(*[kind._field_defaults.get(name, 0) for name in kind._fields])
    greatest = math.inf if kind is float else 2**63 - 1
    return {"min": greatest, "max": -greatest - 1}.get(reduction, 0)


class Aggregator:
    def __init__(self, declared):
        self.declared, self.added = declared, defaultdict(list)
        self.finish()

    def add(self, amount):
        for item, part in enumerate(np.atleast_1d(amount).tolist()):
            self.add_at(item, part)

    def add_at(self, item, amount):
        self.added[item].append(amount)

    def finish(self):
        how = self.declared
        totals = [
            functools.reduce(REDUCTIONS[how.reduce], self.added[item], nothing(how.reduce, how.type))
            for item in range(how.size or 1)
        ]
        self.value = totals if how.size else totals[0]
        if not how.cumulative:
            self.added.clear()


class Arc:
    """An edge, or one way along an undirected one. Its `twin` is then the other way."""

    def __init__(self, source, target, weight, time):
        self.source, self.target, self.weight, self.time = source, target, weight, time
        self.removed, self.twin = False, self


class Column:
    def __init__(self, arcs, name):
        self.arcs, self.name = arcs, name

    def __getitem__(self, at):
        return getattr(self.arcs[at], self.name)

    def __setitem__(self, at, value):
        setattr(self.arcs[at], self.name, value)


class Edges(list):
    """Pairs of neighbour and weight, for those of some pairs of neighbour and arc that are not removed."""

    def __init__(self, links):
        super().__init__((other, arc.weight) for other, arc in links if not arc.removed)
        self.arcs = [arc for _, arc in links if not arc.removed]

    def __getattr__(self, name):
        return Column(self.arcs, name)


class Vertex:
    def __init__(self, run, index, arcs):
        self.run, self.index, self.awake, self.retired, self.ran = run, index, False, False, False
        self.key = math.inf  # at which it has asked to run
        self.out_links = [(arc.target, arc) for arc in arcs if arc.source == index]
        self.in_links = [(arc.source, arc) for arc in arcs if arc.target == index]
        self.list_edges()
        self.neighbors = sorted({*self.out_neighbors, *self.in_neighbors} - {index})

    def list_edges(self):
        self.out_edges, self.in_edges = Edges(self.out_links), Edges(self.in_links)
        self.out_neighbors, self.in_neighbors = ([u for u, _ in e] for e in (self.out_edges, self.in_edges))
        self.out_degree, self.in_degree = len(self.out_edges), len(self.in_edges)
        self.out_weight = sum(weight for _, weight in self.out_edges)

    def remove_out_edge(self, at):
        self.run.leaving.append(self.out_edges.arcs[at])

    def remove_in_edge(self, at):
        self.run.leaving.append(self.in_edges.arcs[at])

    @property
    def links(self):
        direction = self.run.program.direction
        if direction == "neighbors":
            return [(u, Arc(self.index, u, 1.0, 0)) for u in self.neighbors]
        both = self.out_links + self.in_links if self.run.case.directed else self.out_links
        return {"out": self.out_links, "in": self.in_links, "both": both}[direction]

    @property
    def degree(self):
        return len(Edges(self.links))

    @property
    def has_message(self):
        return bool(self.messages)

    @property
    def message(self):
        declared = self.run.program.message
        if not self.messages:
            empty = nothing(declared.combine, declared.type)
            return np.full(declared.size, empty) if declared.size else empty
        return functools.reduce(REDUCTIONS.get(declared.combine, declared.combine), self.messages)

    def broadcast(self, value):
        value = copy.copy(value)
        along = self.run.program.along
        names = list(inspect.signature(along).parameters)[1:]
        for target, arc in self.links:
            arriving = None if arc.removed else along(value, *[getattr(arc, name) for name in names])
            self.run.mail.append((self.index, target, arriving, "removed" if arc.removed else "broadcast"))

    def send(self, target, value):
        self.run.mail.append((self.index, target, copy.copy(value), "letter"))

    def ask(self, index):
        self.run.questions[self] = self.run.vertices[index]

    def bits(self):
        """The next output of SplitMix64, from a state that the phase, the superstep and the vertex decide."""
        stream = scramble(scramble(GOLDEN) + self.run.phase)
        self.draws += 1
        return scramble(
            scramble(stream + (self.run.program.superstep * 2**31 + self.index) * GOLDEN)
            + self.draws * GOLDEN
        )

    def random(self):
        return (self.bits() // 2**11) / 2**53

    def randrange(self, stop):
        return self.bits() * stop // 2**64

    def vote_to_halt(self):
        self.awake = False

    def retire(self):
        self.retired = True

    def schedule(self, key):
        self.key, self.is_owed = key, True

    @property
    def is_due(self):
        self.is_owed = False
        return self.key <= self.run.program.current_key

    def finish(self):
        """A key that is reached is spent, unless the vertex has asked for it since it last looked."""
        if self.retired:
            self.awake, self.key = False, math.inf
        elif self.key <= self.run.program.current_key and self.is_owed:
            self.awake = True
        elif self.key <= self.run.program.current_key:
            self.key = math.inf


class Simulation:
    """One whole run. `steps` holds what each superstep should count, with `values` for each pure routing."""

    def __init__(self, case, kind, given, start=None, found_active=(), phase=0):
        self.found_active, self.phase = found_active, phase
        self.case, self.program, self.steps = case, kind(**given), []
        program, arcs = self.program, case.timed_arcs()
        if kind.simple:
            arcs = {(a, b, 1.0, 0) for a, b, *_ in arcs if a != b}
        self.arcs = arcs = [Arc(*arc) for arc in sorted(arcs)]
        between = defaultdict(list)
        for arc in arcs:
            vars(arc).update({name: field.initial for name, field in kind.declared(vf.EdgeState).items()})
            between[arc.source, arc.target].append(arc)
        for (a, b), these in between.items() if not case.directed else ():
            for arc, twin in zip(these, between[b, a], strict=True):
                arc.twin = twin
        self.vertices = [Vertex(self, index, arcs) for index in range(case.size)]
        for name, field in kind.declared(vf.State).items():
            for v in self.vertices:
                first = given.get(name, field.initial)
                if not np.isscalar(first):
                    first = first.get(v.index, field.initial) if isinstance(first, dict) else first[v.index]
                setattr(v, name, np.full(field.size, first, field.type) if field.size else first)
        self.aggregators = {name: Aggregator(how) for name, how in kind.declared(vf.Aggregator).items()}
        vars(program).update(self.aggregators, superstep=0, num_vertices=case.size, active=0)
        program.current_key, self.rows = -math.inf, []
        for name in kind.declared(vf.Output):
            setattr(
                program, name, SimpleNamespace(add=lambda row: self.rows.append((self.running.index, *row)))
            )
        for name, space in kind.declared(vf.Scratch).items():
            setattr(program, name, [0] * space.size * case.size)
        program.stop, program.wake_all = lambda: setattr(self, "stopped", True), self.wake_all
        self.stopped, self.mail = False, []
        if isinstance(start, dict):
            self.mail = [(None, target, value, None) for target, value in start.items()]
        else:
            for v in self.vertices:
                v.awake = start is None or v.index in start
        while self.superstep():
            program.superstep += 1

    def wake_all(self):
        self.woken = True
        for v in self.vertices:
            v.awake = not v.retired

    def superstep(self):
        program, inboxes = self.program, defaultdict(list)
        for _, target, value, _ in self.mail:
            if value is not None:
                inboxes[target].append(value)
        self.mail, self.questions, self.leaving, self.woken = [], {}, [], False
        running = [v for v in self.vertices if v.awake or (v.index in inboxes and not v.retired)]
        for v in running:
            v.awake, v.ran, v.is_owed, v.messages = True, True, False, inboxes[v.index]
            v.draws, self.running = 0, v
            program.compute(v)
            v.finish()
        for arc in self.leaving:
            arc.removed = arc.twin.removed = True
        for index in {end for arc in self.leaving for end in (arc.source, arc.target)}:
            self.vertices[index].list_edges()
        for name, lookup in program.declared(vf.Lookup).items():
            for asker, asked in self.questions.items():
                setattr(asker, name, copy.copy(getattr(asked, lookup.of)))
        for aggregator in self.aggregators.values():
            aggregator.finish()
        totals = {name: aggregator.value for name, aggregator in self.aggregators.items()}
        self.steps.append({"active": len(running), **totals, **self.traffic()})
        program.active = len(running)
        # Mail that is dropped or for retired vertices may or may not cost a superstep, in which nothing runs.
        if list(self.found_active[len(self.steps) :][:1]) != [0]:
            self.mail = [one for one in self.mail if one[2] is not None and not self.vertices[one[1]].retired]
        has_work = bool(self.mail) or any(v.awake for v in self.vertices)
        least_key = min(v.key for v in self.vertices)
        program.idle = not has_work and least_key == math.inf
        program.master()
        if not (has_work or self.woken or program.idle):
            program.current_key = least_key
            for v in self.vertices:
                v.awake = v.key == least_key
        return not self.stopped and (self.woken or not program.idle)

    def traffic(self):
        owner = self.case.owners
        cut = [(a, b, value, how) for a, b, value, how in self.mail if owner[a] != owner[b]]
        crossing = [how for *_, how in cut if how != "removed"]
        letters = [(a, b) for a, b, _, how in cut if how == "letter"]
        mirrored = [
            (a, b) for a, b, _, how in cut if how != "letter"
        ]  # only the receiver's worker drops these
        edges = [(a, b) for a, b, value, how in cut if how == "broadcast" and value is not None]
        posted = len({(owner[a], b) for a, b in letters} if self.program.message.combine else letters)
        questions = [
            (owner[a.index], b.index) for a, b in self.questions.items() if owner[a.index] != owner[b.index]
        ]
        posted += 2 * len(set(questions))
        values = {
            "raw": len(edges) + posted,
            "combine": len({(owner[a], b) for a, b in edges}) + posted,
            "mirror": len({(a, owner[b]) for a, b in mirrored}) + posted,
            "most": len(mirrored) + posted,
        }
        return {"messages": len(crossing) + 2 * len(questions), "values": values}

    def field(self, name):
        return np.array([getattr(v, name) for v in self.vertices]).tolist()
