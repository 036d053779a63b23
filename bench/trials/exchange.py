"""python -m bench.trials.exchange

What an almost empty superstep costs, from 2 to 64 worker processes: one vertex passes a token to the next.
"""

import numpy as np

import vertexflow as vf
from bench.harness.measure import here
from bench.harness.rows import markdown, require

STEPS = 400


class Relay(vf.Program):
    seen = vf.State(bool)
    message = vf.Message(float, combine="sum")

    def compute(self, v):
        v.seen = True
        v.broadcast(1.0)
        v.vote_to_halt()


def main():
    path, lines = vf.Graph.from_edges(np.arange(STEPS - 1), np.arange(1, STEPS)), []
    for workers in 2, 4, 8, 16, 32, 64:
        with vf.Engine(path, workers, np.arange(STEPS) % workers) as engine:
            run = here("vertexflow", lambda engine=engine: engine.run(Relay(), start=[0]), warm_up=True)
        require(run.answer.values.all(), "the token did not arrive")
        sent = run.answer.stats["traffic"]["bytes"] / STEPS
        each = run.seconds / STEPS * 1e6
        lines.append({"Workers": str(workers), "A superstep": f"{each:,.0f} µs", "Bytes": f"{sent:,.0f}"})
    print(markdown(lines, list(lines[0])))


if __name__ == "__main__":
    main()
