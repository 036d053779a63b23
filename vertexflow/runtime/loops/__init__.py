"""The inner loops of a superstep, which are compiled together with the program or interpreted with it.

They are the methods of one class, `Loop`, which is put together from a file for each job:

    frontier, priorities   which vertices run
    pulling, pushing       how a broadcast travels along the edges
    messages               the kinds of message, as mixins that a program gets only if it needs them
    edges, edge_use        edge data, edge state, dropping and removing, also as mixins
    vertex, aggregators    what `compute` sees as `v` and as `self.total`
    binding                chooses those pieces and their types for one program

Compiled code cannot allocate, so the classes in `runtime/superstep` own the arrays, and call these loops.
"""
