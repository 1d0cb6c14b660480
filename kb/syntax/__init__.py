"""From text to rule objects, and back."""
