"""The screen on which an expert accepts or rejects each change of a revision."""
