"""Programs that use all of the model at once. Each vertex hashes all it hears, so any slip shows."""

import math
from typing import NamedTuple

import numpy as np

import vertexflow as vf

PRIME = 1_000_003


def mix(first, second):
    return (int(first) * 7919 + int(second) * 104_729 + 17) % PRIME


class Restless(vf.Program):
    """What a vertex does follows from its hash. `chatter` is the percentage that talk in each superstep."""

    chatter: np.ndarray
    turns: np.ndarray
    last: int
    insomnia: int = 0
    retiring: int = 0
    favourite: vf.VertexIndex = 0
    salt: int = 0

    digest = vf.State(int)
    history = vf.State(float, default=0.5, size=3)
    friend = vf.State(vf.VertexIndex)
    bias = vf.Input(int, default=3)

    total = vf.Aggregator("sum", int)
    least = vf.Aggregator("min")
    highest = vf.Aggregator("max", int, cumulative=True)
    histogram = vf.Aggregator("sum", size=3)

    def compute(self, v):
        v.digest = mix(mix(v.digest, v.index + v.bias), self.salt + v.has_message + v.degree)
        if v.digest % 7:  # a vertex need not read its messages
            v.digest = mix(v.digest, self.listen(v) + self.histogram.value[1] + self.total.value)
        v.history[self.superstep % 3] += math.floor(math.sqrt(v.digest))
        v.friend = self.favourite if v.digest % 2 else v.digest % self.num_vertices
        self.total.add(v.digest)
        self.least.add(v.digest / 4)
        self.highest.add(v.digest)
        self.histogram.add(v.history)
        self.histogram.add_at(v.digest % 3, 1.0)
        if mix(v.digest, 1) % 100 < self.chatter[self.superstep]:
            self.talk(v)
        if mix(v.digest, 2) % 100 < self.retiring:
            v.retire()
        elif mix(v.digest, 3) % 100 >= self.insomnia:
            v.vote_to_halt()

    def master(self):
        self.salt = mix(self.active, min(self.least.value, PRIME) + max(self.highest.value, 0))
        turn = self.turns[self.superstep]
        self.direction = ("out", "in", "both", self.direction, self.direction, self.direction)[turn]
        if self.superstep == self.last:
            self.stop()
        elif turn == 5:
            self.wake_all()


class Sums(Restless):
    message = vf.Message(float, combine="sum")

    def listen(self, v):
        return v.message * 4

    def talk(self, v):
        v.broadcast(v.digest)
        if v.digest % 3 == 0:
            v.send(v.friend, 5)

    def along(self, message, weight):
        return message * weight + 1


class Offer(NamedTuple):
    price: float
    count: np.int32


def cheapest(a, b):
    return Offer(min(a.price, b.price), a.count + b.count)


class Records(Restless):
    message = vf.Message(Offer, combine=cheapest)

    def listen(self, v):
        around = v.out_weight + v.in_degree * 3 + v.out_degree * 5
        for target, weight in v.out_edges:
            around += target * weight
        for source, weight in v.in_edges:
            around += source * weight * 2
        for at, neighbor in enumerate(v.neighbors):
            around += at * neighbor
        return mix(v.message.price * 4, v.message.count) + around * 4

    def talk(self, v):
        v.broadcast(Offer(v.digest, 1))
        if v.digest % 4 == 0:
            for source in v.in_neighbors:
                v.send(source, Offer(count=2, price=v.digest / 2))

    def along(self, message, weight):
        return Offer(message.price + weight, message.count)


class Inboxes(Restless):
    message = vf.Message(Offer)

    def listen(self, v):
        return sum([mix(offer.price * 4, offer.count) for offer in v.messages]) + len(v.messages)

    def talk(self, v):
        v.broadcast(Offer(v.digest, v.index))
        for count in range(v.digest % 3):
            v.send(v.friend, Offer(0.5, count))

    def along(self, message, weight):
        return Offer(message.price * weight, message.count)


class Lists(Restless):
    message = vf.Message(list[int])

    def listen(self, v):
        heard = 0
        for items in v.messages:
            digest = len(items)
            for item in items:
                digest = mix(digest, item)
            heard += digest
        return heard

    def talk(self, v):
        v.broadcast([v.digest + at for at in range(v.digest % 4)])
        if v.digest % 3 == 0:
            v.send(v.friend, v.neighbors)


class Widest(vf.Program):
    """The widest path from the starts. Its answer does not depend on when messages arrive."""

    switching: bool = False

    width = vf.State(float, default=-math.inf)
    message = vf.Message(float, combine="max", improving=True)

    def compute(self, v):
        if v.message > v.width:
            v.width = v.message
            v.broadcast(v.width)
        v.vote_to_halt()

    def along(self, message, weight):
        return min(message, weight + 1)

    def master(self):
        self.early ^= self.switching
