"""Compiles the methods of views: the engine's loops, and the user's program inside them. Begin at `entry`."""
