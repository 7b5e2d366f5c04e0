"""The user's data: their values, their names, where they lie, and passes over them."""
