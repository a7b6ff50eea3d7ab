"""The front door for SQL."""
