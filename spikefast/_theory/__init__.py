"""Noise laws, and what random matrix theory says of their sample spectra."""
