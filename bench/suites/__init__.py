"""One file a section of the benchmark. Each has a docstring that says what is timed, and `cases()`."""
