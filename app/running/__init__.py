"""Runs table files through a system."""
