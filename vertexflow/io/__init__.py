"""Files and frames in, results out, and the shard store."""
