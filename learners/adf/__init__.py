"""Posterior probabilities by the Anderson discriminant function."""
