"""The master step. Every worker runs it, so it must come to the same decisions on all of them."""

import zlib
from typing import NamedTuple

from vertexflow.errors import InputError
from vertexflow.program import SWITCHES, Program
from vertexflow.runtime.failure import program_failed
from vertexflow.runtime.superstep.frame import ProgramFrame


class Decision(NamedTuple):
    stop: bool
    wake_all: bool
    settle: bool


_GO_ON = Decision(False, False, False)


class Master:
    """`checksum` covers all that the master step has decided in this run. The workers compare theirs."""

    def __init__(self, frame: ProgramFrame) -> None:
        self._frame, self._program, kind = frame, frame.program, frame.binding.program
        self.exists = kind.master is not Program.master
        self._is_compared = frame.topology.transport.workers > 1
        keys = {name: f"self.{name}" for name, _, _ in frame.binding.parameters}
        keys |= {name: name for name in SWITCHES}
        # The bytes of each setting that the master step may change.
        is_watched = self._is_compared or frame.binding.used_by_along  # finding them takes a millisecond
        places, used = (
            frame.scalars | frame.arrays,
            frame.binding.used_by_master if is_watched else frozenset(),
        )
        self._settings = {name: places[key] for name, key in keys.items() if name in used}
        self._read_by_along = sorted(self._settings.keys() & frame.binding.used_by_along)

    def reset(self) -> None:
        self.checksum = 0
        self._program._stopping = self._program._waking = False
        self._constants = {name: self._settings[name].tobytes() for name in self._read_by_along}

    def step(self) -> Decision:
        program = self._program
        if not self.exists:
            return _GO_ON
        try:
            program.master()
        except Exception as error:
            raise program_failed(error, self._frame.loop.superstep, "master") from error
        decision = Decision(program._stopping, program._waking, program._tolerance > 0)
        program._has_settled = False
        if decision.wake_all:
            program._waking = False
        for name, before in self._constants.items():
            if self._settings[name].tobytes() != before and not decision.stop:
                raise InputError(
                    f"master changed {name!r}, which along reads. A broadcast may meet its edges before or "
                    "after the master step, so along must read nothing that changes: put the value in the "
                    "message"
                )
        if self._is_compared:
            settings = [setting.tobytes() for setting in self._settings.values()]
            self.checksum = zlib.crc32(b"".join([bytes(decision), *settings]), self.checksum)
        return decision
