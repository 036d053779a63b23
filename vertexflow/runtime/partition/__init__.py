"""Where each vertex and edge lives, and which values cross between workers."""
