"""The work of `learn` and `merge`."""
