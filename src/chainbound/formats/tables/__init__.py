"""Spreadsheets and delimited text: matrices, edge lists, event logs, paths and observations."""
