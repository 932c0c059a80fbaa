"""Grids of variants and seeds, and the tables made from them. `tune/study.py` is the command."""
