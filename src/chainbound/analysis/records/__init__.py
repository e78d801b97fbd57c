"""What the histories behind a chain say about it: tests, wider rows, and observed rates."""
