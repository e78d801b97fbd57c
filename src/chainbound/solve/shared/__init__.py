"""Ranges over parameters that all rows and steps share."""
