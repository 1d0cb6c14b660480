"""Terminal screens. They show what the engine says and infer nothing themselves."""
