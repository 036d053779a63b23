"""Results that stay in parts, one for each worker, until somebody asks for all the values."""
