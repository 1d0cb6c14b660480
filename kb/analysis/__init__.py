"""What a base must satisfy, and what follows from it: its types and its dependencies."""
