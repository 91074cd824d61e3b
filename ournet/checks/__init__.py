"""Checks on settings, on models, on gradients and on users' own parts."""
