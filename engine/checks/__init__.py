"""Finds faults in a base that loads: dead rules, overlaps and gaps."""
