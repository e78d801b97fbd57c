"""For each kind of emission, its best fit to weighted observations: one module a kind."""
