"""Runs experiments: definition → contender in a fresh process → record."""
