"""From batches of edges to a Graph's arrays: number the ids, then group the edges by target."""
