"""The consultation screen, and its line prompts."""
