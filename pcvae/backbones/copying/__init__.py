"""GRUs that attend to the whole dialogue and its facts, and copy from them.

Shapes, beside those of `pcvae.models`: G dialogues of up to L tokens in S segments, Q queries on
one dialogue, and X words of a dialogue that are outside the vocabulary.
"""
