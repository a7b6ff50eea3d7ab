"""Templates with which DuckDB gives our meaning to casts, arithmetic and comparisons.

This is only text: nothing here imports DuckDB. A function that has no exact spelling for its
types raises `NotSupportedError` or returns None, and the call is then evaluated in Python.
"""
