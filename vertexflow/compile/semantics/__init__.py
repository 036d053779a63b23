"""Makes a user's compiled code give Python's result, raise as Python does, or be refused.

Numba by itself trades those away for speed: it leaves overflow undefined, keeps narrow types, and reads an
unassigned variable as 0. `checked` holds the pipeline that applies the rules in the other modules.
"""
