"""Answers with a time limit in continuous time. `limits.py` chooses among the methods."""
