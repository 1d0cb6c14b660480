"""A consultation: what to ask next, and what a front end shows. It has no screens."""
