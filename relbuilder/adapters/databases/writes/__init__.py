"""Writing to databases. We choose the rows and compute the values; the database stores them."""
