"""Drawings in text cells, with no Textual in them: the screen and `--plots` show the same ones."""
