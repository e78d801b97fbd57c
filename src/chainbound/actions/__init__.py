"""Models with actions: their choices, the ways to build one, and policies."""
