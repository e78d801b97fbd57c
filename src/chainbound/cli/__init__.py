"""The `chainbound` command."""
