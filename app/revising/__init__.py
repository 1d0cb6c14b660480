"""`revise` and `diff`: reading their files, and their reports."""
