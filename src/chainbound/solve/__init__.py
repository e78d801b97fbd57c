"""The one solver behind every question."""
