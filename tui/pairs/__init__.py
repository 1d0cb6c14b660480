"""The screen that asks whether two cases belong together."""
