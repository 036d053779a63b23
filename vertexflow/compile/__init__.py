"""Python to machine code: Numba compiles once, and later processes load the result without it."""
