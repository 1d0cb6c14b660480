"""Compiles a knowledge base to one plan, which serves single cases, batches and consultations."""
