"""Certified bounds on a filter whose transitions are known only within a `Chain`."""
