"""The editor for rule files."""
