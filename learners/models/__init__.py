"""What the stored probability models share."""
