"""Readers for files, one module a format."""
