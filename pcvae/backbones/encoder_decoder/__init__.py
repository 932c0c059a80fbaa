"""A Hugging Face encoder-decoder in the GRU's place. Needs the `transformers` extra."""
