"""Corrects the rules of a base from cases. `revision.py` has the whole method in outline."""
