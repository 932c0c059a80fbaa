"""One process: models, training, decoding, metrics and runs."""
