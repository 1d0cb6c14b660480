"""Choosing questions, and what a consultation with a person adds. It has no screens."""
