"""Sets of distributions over next states, and their extreme members.

`sets` holds them as users state them. `table` is the form that kernels read, which knows intervals and
two kinds of ball. The other kinds are written in it with helper states.
"""
