"""Boils one of Numba's page-long errors down to the user's line and the reason."""

import linecache
import re
from types import FunctionType

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_NOISE = re.compile(r"Failed in \w+ mode pipeline|During: |File \"|\s*$")
_REWORDED = {
    r"Untyped global name '(\w+)'.*": r"'\1' cannot be used in compiled code",
    r"No implementation of function Function\(<(?:built-in function|function|class|ufunc) '?([\w.]+).*": r"\1 does not take these types",
    r"Unknown attribute '(\w+)' of type Module\(<module '([\w.]+)'.*": r"\2.\1 cannot be used in compiled code",
    r"Use of unsupported opcode \((\w+)\).*": r"this kind of statement (\1) cannot be compiled",
    r"#\d+": "",
}


def explain(function: FunctionType, error: Exception) -> str:
    text, file = _COLOUR.sub("", str(error)), function.__code__.co_filename
    quoted = re.escape(file)
    found = re.search(rf'{quoted}(?: \(|", line )(\d+)', text)
    place = getattr(error, "loc", None)
    line = (
        place.line
        if place and place.filename == file
        else int(found[1])
        if found
        else function.__code__.co_firstlineno
    )

    # Where one of our own types gave the reason, Numba quotes it under a heading.
    text = text.rpartition("raised a specific error:")[2]
    reason = next(
        (part.strip() for part in text.splitlines() if not _NOISE.match(part.strip())), type(error).__name__
    )
    reason = re.sub(r"^\w+Error: ", "", reason)
    for pattern, replacement in _REWORDED.items():
        reason = re.sub(pattern, replacement, reason)
    if signature := re.search(r">>> \w+(\(.*\))", text):
        reason += f": {signature[1]}"
    source = linecache.getline(file, line).strip()
    return f"{reason[:300]}\n  {file}, line {line}, in {function.__name__}" + (
        f"\n    {source}" if source else ""
    )
