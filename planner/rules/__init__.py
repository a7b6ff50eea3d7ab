"""The rules, under the names that Calcite gives them."""
