"""vertexflow beside its peers, on the same graphs in the same run, with every answer checked."""
