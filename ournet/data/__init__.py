"""From what users pass as data to checked rows, and from those to batches."""
