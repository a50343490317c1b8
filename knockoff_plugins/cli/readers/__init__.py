"""Readers of table files: a format gives rows, `layout` finds the table in them, `cells` reads its values."""
