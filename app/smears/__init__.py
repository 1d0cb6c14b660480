"""The work of `cells`."""
