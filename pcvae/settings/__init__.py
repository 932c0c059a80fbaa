"""Every setting, declared once, and the ways to give it."""
