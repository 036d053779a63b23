"""Boils one of Numba's page-long errors down to the user's line and the reason."""

import difflib
import linecache
import re
from types import FunctionType

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_NOISE = re.compile(r"(\w+Error: )?Failed in \w+ mode pipeline|During: |File \"|\s*$")
_AGGREGATOR = r"\b_(?:FloatSum|Number|Vector)\b"
_FUNCTION = r"Function\(<(?:built-in function|function|class|ufunc) '?([\w.]+).*?\)"
_NO_SUPER = "super() cannot be compiled: name the class: Base.compute(self, v)"
_EMPTY = (
    "an empty {}, [] or set() has no type until something is stored in it: "
    "begin it with an item, or use a vf.Scratch"
)
_NO_TABLES = "make it a tuple, a NumPy array or a vf.Input"

# Applied in order, each to what the earlier ones left.
_REWORDED = {
    r"Literal\[(\w+)\]\(.*?\)": r"\1",
    r"unicode_type": "str",
    r".*Variable '(\w+)' is not defined.*": r"'\1' is read above its first assignment: give it a value first",
    r"Cannot determine Numba type of <class 'method'>.*": "a classmethod cannot be compiled: make it static",
    r"Untyped global name 'super'.*|.*\(LOAD_SUPER_ATTR\).*": _NO_SUPER,
    r"Untyped global name '(\w+)'.*<class '(dict|set|list)'>.*": rf"'\1' is a global \2: {_NO_TABLES}",
    r"The use of a reflected (\w+).*variable '(\w+)' in globals.*": rf"'\2' is a global \1: {_NO_TABLES}",
    r"Untyped global name '(\w+)'.*": r"'\1' cannot be used in compiled code",
    rf"No implementation of function {_FUNCTION} found for signature:": r"\1 does not take the types",
    rf".*{_AGGREGATOR}(?! has no).*": "an aggregator is no number: call its add(x), or read its value",
    _AGGREGATOR: "an aggregator",
    r"Unknown attribute '(\w+)' of type Module\(<module '([\w.]+)'.*": r"\2.\1 cannot be compiled",
    r"format spec in f-strings.*|.*\(FORMAT_WITH_SPEC\).*": "an f-string cannot have a format such as :.2f",
    r"Use of unsupported opcode \(IMPORT_NAME\).*": "an import must stand outside the function",
    r"Use of unsupported opcode \(STORE_GLOBAL\).*": "a global cannot be assigned: use a field",
    r"Use of unsupported opcode \((\w+)\).*": r"this kind of statement (\1) cannot be compiled",
    r"The use of yield in a closure.*": "a generator expression cannot be compiled: write a loop",
    r"Cannot unify (.*) and (.*) for '([A-Za-z_]\w*).*": r"'\3' must keep one type, but is both \1 and \2",
    r"Cannot cast (.*?) to (\w+): .*": r"a value of type \1 does not fit the declared \2",
    r"Invalid use of ((?:u?int|float|bool)\d*) with parameters.*": r"this \1 is not a method: drop the ( )",
    r"Cannot bind .* due to \"TypeError: (.*)\"\.": r"this call does not fit: \1",
    r"( float\d+ does not fit the declared u?int\d+)$": r"\1: declare a float, or write int(...)",
    r"(cannot be assigned in compute)$": r"\1: only fields of v can, and master sets parameters",
}


def lacks(view: type, name: str) -> str:
    """The complaint about an attribute that does not exist, with the likeliest one that does."""
    public = [known for known in dir(view) if not known.startswith("_")]
    close = ["index"] if name == "id" and "index" in public else difflib.get_close_matches(name, public, 1)
    return f"{view.__name__} has no attribute '{name}'" + "".join(f": did you mean '{c}'?" for c in close)


def explain(function: FunctionType, error: Exception) -> str:
    """Why a user's function did not compile, and where."""
    text, file = _COLOUR.sub("", str(error)), function.__code__.co_filename
    line, place = None, getattr(error, "loc", None)
    if place and place.filename == file:
        line = place.line
    elif found := re.search(rf'{re.escape(file)}(?: \(|", line )(\d+)', text):
        line = int(found[1])
    return f"{_reason(text) or type(error).__name__}\n{place_of(function, line)}"


def place_of(function: FunctionType, line: int | None = None) -> str:
    """A line of a function, by default its first, as a traceback shows it."""
    file, line = function.__code__.co_filename, line or function.__code__.co_firstlineno
    source = linecache.getline(file, line).strip()
    return f"  {file}, line {line}, in {function.__name__}" + (f"\n    {source}" if source else "")


def _reason(text: str) -> str:
    if re.search(r"Type\[undefined|(list|set)\(undefined\)", text):
        return _EMPTY
    # Where one of our own types gave the reason, Numba quotes it under a heading.
    text = text.rpartition("raised a specific error:")[2]
    reason = next((part.strip() for part in text.splitlines() if not _NOISE.match(part.strip())), "")
    reason = re.sub(r"^\w+Error: ", "", reason)
    if signature := re.search(r">>> \w+(\(.*\))", text):
        reason += f" {signature[1]}"
    for pattern, replacement in _REWORDED.items():
        reason = re.sub(pattern, replacement, reason)
    return reason[:300]
