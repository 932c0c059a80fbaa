"""Backbones read a context and write words. Each folder is one kind: a spec and a network."""
