"""Edges in flat arrays: the CSR type, and the building of one from batches of edges with any ids."""
