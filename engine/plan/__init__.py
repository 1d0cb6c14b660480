"""From a knowledge base to a plan."""
