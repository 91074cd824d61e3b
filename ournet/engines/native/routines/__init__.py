"""Functions that write machine code. Each docstring lists the arguments of the code that it writes."""
