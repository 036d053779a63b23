"""Python to machine code. Numba compiles once, and later processes load the result without importing it.

Every process may import `kernel`, `view`, `dependencies`, `cache`, `machine_code` and `interrupts`. The other
modules import Numba, which is slow, so they are imported only when something is missing from the cache.
"""
