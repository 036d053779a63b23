"""What the machine offers: CPUs and memory, threads, and files that are shared or replaced whole."""
