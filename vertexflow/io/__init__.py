"""Files and frames in, results out.

A file is read as a stream: `source` gives blocks of lines, `layout` finds the table in the first one,
`cells` splits each block, `batches` filters and checks the rows, and `stream` joins formats and parts.
"""
