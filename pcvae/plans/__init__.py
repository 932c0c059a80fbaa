"""Named plans: the few kinds of reply in a corpus, found and named from its own text."""
