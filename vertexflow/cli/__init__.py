"""The command line: parse, call the library, print."""

from __future__ import annotations

import sys
from collections.abc import Sequence

import click

from vertexflow.cli.commands import vertexflow
from vertexflow.cli.options import with_flags
from vertexflow.cli.ranks import on_every_rank
from vertexflow.errors import InputError, VertexflowError
from vertexflow.report.terminal import say
from vertexflow.system.streams import discard

FAILED, BAD_INPUT = 1, 2


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        with on_every_rank(words), vertexflow.make_context("vertexflow", words) as context:
            vertexflow.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except BrokenPipeError:
        # A reader such as `head` has all it wants. Python must not fail on flushing the rest at exit.
        discard(sys.stdout.fileno())
    except MemoryError as error:
        say(f"Error: out of memory. {error}")
        return FAILED
    except (VertexflowError, OSError) as error:
        say(with_flags(f"Error: {error}"))
        return BAD_INPUT if isinstance(error, InputError) else FAILED
    return 0
