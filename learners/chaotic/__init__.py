"""The noisy transiently chaotic network, and the classifier built on it."""
