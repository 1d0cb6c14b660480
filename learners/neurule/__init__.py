"""Learning neurules from cases."""
