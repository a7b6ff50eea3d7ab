"""MATCH_RECOGNIZE, for a table or a stream.

`search` finds each match by backtracking, and asks `definitions` whether a row fits a variable.
`measures` makes the rows of a match, and `recognizer` joins the three.
"""
