"""The function table. `table` has the declarations' form, and each other module one subject."""
