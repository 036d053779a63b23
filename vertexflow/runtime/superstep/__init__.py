"""One run on one worker: the superstep loop, the frontier and the message exchange."""
