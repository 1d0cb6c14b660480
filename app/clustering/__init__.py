"""The work of `cluster`."""
