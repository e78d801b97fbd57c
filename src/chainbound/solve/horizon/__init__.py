"""Answers with a step limit."""
