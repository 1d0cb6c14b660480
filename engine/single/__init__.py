"""Runs a plan for one case."""
