"""Studies: one model, its outcomes, and the strategies to compare."""
