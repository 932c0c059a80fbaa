"""Metrics of reply texts. They need no model and no torch; `scores` gathers them."""
