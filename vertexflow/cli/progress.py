"""Progress on standard error, for waits long enough to notice."""

from __future__ import annotations

import logging
import sys
import threading
from collections.abc import Mapping
from typing import Any, Self

from vertexflow.io.display import printable
from vertexflow.report.terminal import say


class Progress(logging.Handler):
    """A spinner on a terminal, else a line every few seconds. It also prints what the library logs."""

    def __init__(self, text: str, hidden: bool = False) -> None:
        super().__init__()
        self.text = text
        self._done = threading.Event()
        show = self._done.wait if hidden else self._spin if sys.stderr.isatty() else self._print_lines
        self._thread = threading.Thread(target=show, daemon=True)

    def __enter__(self) -> Self:
        logging.getLogger("vertexflow").setLevel(logging.INFO)
        logging.getLogger("vertexflow").addHandler(self)
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        self._thread.join()
        logging.getLogger("vertexflow").removeHandler(self)

    def superstep(self, step: Mapping[str, Any]) -> None:
        if "queries" in step:
            self.text = f"Answered {step['queries']:,} queries"
        else:
            self.text = f"Superstep {step['superstep']:,}: {step['active']:,} active vertices"

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())

    def _print_lines(self) -> None:
        while not self._done.wait(5):
            say(self.text)

    def _spin(self) -> None:
        if self._done.wait(0.7):  # a short run does not even import rich
            return
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        spinner = Spinner("line")
        with Live(spinner, console=Console(stderr=True), transient=True, redirect_stdout=False):
            while not self._done.is_set():
                spinner.update(text=Text(printable(self.text)))
                self._done.wait(0.1)
