"""Rule files and tables that ship with the package."""
