# `make demo`: the small preset, cut down to half the steps on shorter turns.
context_turns: 2
turn_tokens: 24
max_vocabulary: 3000
max_steps: 1500
decay_steps: 1500
validate_every: 750
validation_size: 256
