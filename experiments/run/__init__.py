"""`python -m experiments.run my.toml`: an experiment on the user's own model and data."""
