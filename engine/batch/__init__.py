"""Runs a plan for many rows at once."""
