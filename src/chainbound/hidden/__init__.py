"""Hidden Markov models, and risk-sensitive estimation of their state."""
