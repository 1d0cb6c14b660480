"""What an edit of a base changes: on given cases, or on cases that are searched for."""
