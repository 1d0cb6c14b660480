"""White blood cells: from an image to named measurements."""
