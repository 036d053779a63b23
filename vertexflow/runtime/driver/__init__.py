"""The caller's side of a run: from a Program to jobs, and from the workers' outcomes to a result."""
