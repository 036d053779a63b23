"""What the suites share: the graphs, the clock and the memory gauge, and the rows of the tables."""
