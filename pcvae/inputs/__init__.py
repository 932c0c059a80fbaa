"""From prepared data to what a step consumes: examples, their order, packing and noise."""
