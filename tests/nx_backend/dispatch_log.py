"""A pytest plugin for networkx's own tests: it lists the backend's functions that gave an answer."""

import functools
import os
from pathlib import Path

from nx_vertexflow import FUNCTIONS, interface

answered = set()


def logged(name, function):
    @functools.wraps(function)
    def call(*args, **kwargs):
        answer = function(*args, **kwargs)
        answered.add(name)
        return answer

    return call


def pytest_configure():
    for name in FUNCTIONS:
        setattr(interface, name, logged(name, getattr(interface, name)))


def pytest_sessionfinish():
    Path(os.environ["DISPATCH_LOG"]).write_text("\n".join(answered))
