"""Samples whose coverage has the wrong shape."""
