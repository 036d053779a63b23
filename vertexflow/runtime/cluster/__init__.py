"""Starts, watches and calls the workers: in this process, in processes of their own, or as MPI ranks."""
