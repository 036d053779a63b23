"""Graphs from graphs. Each function takes the `Contents` of one Graph and gives those of another."""
