"""Active and ensemble clustering, and the cluster rules that describe their results."""
