"""Tokens, and a conversation as a caller gives it."""
