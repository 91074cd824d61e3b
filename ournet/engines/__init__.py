"""What runs a step: NumPy itself, or `native` code made from a `trace` of it. `choice.py` picks one."""
