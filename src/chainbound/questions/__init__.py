"""What users ask of a chain. Each module states a problem for `solve`, and returns Bounds."""
