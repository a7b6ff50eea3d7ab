"""The passes of the default pipeline: rewrites that need to see more than a rule does."""
