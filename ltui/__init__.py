"""The terminal: commands and the full-screen explorer. The mathematics is in `engine`."""
