"""Metrics of practice runs, and models that score them."""
