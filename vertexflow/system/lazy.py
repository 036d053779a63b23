"""An attribute that is worked out on first use."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_T = TypeVar("_T")


class lazy(Generic[_T]):
    """`functools.cached_property` without the lock that Python 3.11 shares among all of a class's objects.

    That lock would make workers that are threads build their matrices one after the other.
    """

    def __init__(self, build: Callable[[Any], _T]) -> None:
        self._build = build

    def __get__(self, holder: Any, owner: type | None = None) -> _T:
        value = vars(holder)[self._build.__name__] = self._build(holder)
        return value
