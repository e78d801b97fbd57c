"""Sets of distributions over next states, and their extreme members."""
