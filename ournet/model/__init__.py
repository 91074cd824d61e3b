"""A network's parts put together: shapes, names, what is frozen, and the arrays that training changes."""
