"""Blind human ranking of several systems' replies (PCVAE, section 4.5)."""
