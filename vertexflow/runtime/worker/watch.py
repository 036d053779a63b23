"""Reports a run to its caller while it goes on. Worker 0 speaks for all."""

import time
from typing import Any

import numpy as np

from vertexflow.runtime.job import Report
from vertexflow.runtime.superstep.supersteps import Supersteps
from vertexflow.runtime.transport import wire

_PROGRESS_SECONDS = 0.1


class Watcher:
    """Called after each superstep.

    "progress" reports now and then, with what worker 0 knows. "steps" reports every superstep with its
    traffic, which takes one more exchange, outside the count. "snapshots" adds the main field to that,
    and "fields" adds them all.
    """

    def __init__(self, mode: str, report: Report) -> None:
        self._mode, self._report = mode, report
        self._due = time.monotonic() + _PROGRESS_SECONDS

    def __call__(self, run: Supersteps) -> None:
        if self._mode == "progress":
            if time.monotonic() < self._due:
                return
            self._due = time.monotonic() + _PROGRESS_SECONDS
        traffic = {} if self._mode == "progress" else self._gather(run)
        if run.transport.worker == 0:
            aggregators = {
                total.name: np.copy(total.value) if total.is_vector else total.value.item()
                for total in run.space.totals
            }
            self._report(
                {
                    "superstep": run.loop.superstep - 1,
                    "active": run.program.active,
                    "aggregators": aggregators,
                    **traffic,
                }
            )

    def _gather(self, run: Supersteps) -> dict[str, Any]:
        run.confirm_decisions()
        space, last = run.space, run.steps[-1]
        main = [space.binding.main_field] if space.fields else []  # a program may have only edge state
        names = {"steps": [], "snapshots": main, "fields": list(space.fields)}[self._mode]
        own = wire.encode(
            [last.messages, last.values, last.bytes], [space.fields[name].ravel() for name in names]
        )
        received = run.transport.exchange([own, *[b""] * (run.transport.workers - 1)])
        if run.transport.worker:
            return {}
        counts, arrays = zip(*map(wire.decode, received), strict=True)
        event: dict[str, Any] = dict(
            zip(("messages", "values", "bytes"), map(sum, zip(*counts, strict=True)), strict=True)
        )
        partition_map, fields = space.topology.partition_map, {}
        for name, parts in zip(names, zip(*arrays, strict=True), strict=True):
            dtype, shape = space.fields[name].dtype, space.fields[name].shape[1:]
            fields[name] = whole = np.empty((len(partition_map.packed_ids), *shape), dtype)
            for worker, raw in enumerate(parts):
                whole[partition_map.indices[partition_map.span(worker)]] = np.frombuffer(raw, dtype).reshape(
                    -1, *shape
                )
        if self._mode == "snapshots":
            event["state"] = fields[main[0]] if main else np.zeros(len(partition_map.packed_ids))
        elif self._mode == "fields":
            event["fields"] = fields
        return event
