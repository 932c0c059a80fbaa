"""Text to Arrow: corpus readers, tokeniser, vocabulary, shards and storage."""
