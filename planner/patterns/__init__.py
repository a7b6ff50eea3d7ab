"""MATCH_RECOGNIZE made ready to run.

`automaton` turns the pattern into steps, and `readings` finds what DEFINE and MEASURES read.
"""
