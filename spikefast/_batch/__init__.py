"""Counts for many matrices at once."""
