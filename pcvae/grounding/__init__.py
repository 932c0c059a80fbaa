"""Finds the values in a reply that neither the conversation nor the facts support."""
