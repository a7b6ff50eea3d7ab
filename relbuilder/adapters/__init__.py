"""Tables over data of each kind."""
