"""What the adapters for search indexes, MongoDB and Redis share.

A store is trusted only with values that it holds in a form that has our meaning. A document with
any other value in a field that decides the answer is *doubtful*: the store sends it whole, and it
is converted and judged here, or reported. So a pushed query gives what a scan would.
"""
