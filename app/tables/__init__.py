"""Table files, as people really save them."""
