"""Long runs of the whole system, each a command of its own: python -m bench.trials.NAME."""
