"""Which facts a case may have, and reading them from a dict or a table."""
