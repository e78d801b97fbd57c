"""Users' files. One module a format, on top of shared modules for text, tables and numbers."""
