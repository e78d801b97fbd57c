"""Rechecks a result against its model in exact fractions, from plain data and without the solver."""
