"""The knowledge base: rule objects, their grammar and printer, and the dependency graph."""
