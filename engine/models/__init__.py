"""What the engine needs of a fitted model, and cluster rules as one."""
