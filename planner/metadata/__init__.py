"""What is known about a plan. Proven facts may justify a rewrite; estimates only guide choices."""
