"""A worker: it holds one shard and carries out jobs."""
