"""Puts what the engine found into words."""
