"""From a context alone to replies."""
