"""Finds the values in a reply that neither the conversation nor the facts support."""

from pcvae.grounding.evidence import Evidence, mentions, unsupported

__all__ = ["Evidence", "mentions", "unsupported"]
