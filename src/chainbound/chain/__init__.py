"""The Chain model, and the ways to build one."""
