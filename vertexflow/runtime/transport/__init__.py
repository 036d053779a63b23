"""Moves encoded batches between workers: in one process, through shared memory, or over MPI."""
