"""One run on many workers: Ray Train and DeepSpeed."""
