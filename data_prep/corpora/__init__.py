"""Readers for the published corpora that are known by name."""
