"""Expressions in named parameters: parsed, never run, and evaluated at points or over boxes."""
