"""Small things that everything else uses: array types, trees of arrays, and random numbers."""
