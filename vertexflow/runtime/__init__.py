"""The superstep runtime. It knows no algorithm."""
