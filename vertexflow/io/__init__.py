"""Files, frames and matrices in, as batches of edges; tables of results out.

`stream` finds each file's format and joins the parts. `text` cuts a file into cells, `formats` holds the
other readers, and `frames` and `matrices` read from memory. All guessing is in `guess`. `rows` filters and
checks the cells of any table, and `reading` applies the options that every input shares.

Messages name options as keywords in backticks, such as `header=False`. The command line shows those as flags.
"""
