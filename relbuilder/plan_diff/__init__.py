"""Two plans compared operator by operator, for failed tests and for the steps of the optimizer."""
