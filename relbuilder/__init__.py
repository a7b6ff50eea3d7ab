"""Relational algebra in Python."""
