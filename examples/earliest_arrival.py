"""A time-respecting search: the earliest that each place can be reached by a timetable.

Each edge is one trip. A place broadcasts the time at which it is reached, and `along` turns that into the
trip's arrival, or drops it if the trip has left by then.

    python examples/earliest_arrival.py FILE PLACE 2024-05-01T08:00

FILE has the columns source, target, departs and arrives.
"""

import sys
from datetime import datetime

import numpy as np

import vertexflow as vf

NEVER = np.iinfo(np.int64).max


class EarliestArrival(vf.Program):
    order = "ascending"

    leaving: datetime

    departs = vf.EdgeInput(int)
    arrives = vf.EdgeInput(int)
    reached = vf.State(int, default=NEVER)
    message = vf.Message(int, combine="min", improving=True)

    def compute(self, v):
        time = v.message if v.has_message else self.leaving
        if time < v.reached:
            v.reached = time
            v.broadcast(time)
        v.vote_to_halt()

    def along(self, message, departs, arrives):
        return arrives if departs >= message else None


def earliest_arrivals(graph, start, leaving, **options):
    """The places that can be reached, earliest first, each with its time."""
    result = vf.run(graph, EarliestArrival(leaving=leaving), start=[start], sparse=True, **options)
    return [(place, np.datetime64(time, "us").item()) for place, time in result.top(len(result))]


if __name__ == "__main__":
    timetable = vf.read_graph(sys.argv[1], edge_data=["departs", "arrives"])
    for place, time in earliest_arrivals(timetable, *sys.argv[2:4]):
        print(place, time.isoformat())
