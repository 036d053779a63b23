"""Everything that is inferred about a table, rather than declared by the file or by the user.

`layout` finds the separator, the titles and the header. `columns` finds the sources, targets and weights.
Both assume only while nothing speaks against it, and otherwise stop and name the option that settles it.
"""
