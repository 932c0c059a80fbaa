"""A model is a backbone, which encodes and decodes words, plus a latent part.

Shapes: B examples, N tokens, H GRU width, D vector width, V words, and for prior context
K codebooks (the paper's N_K) of E codewords (N_E), each W wide.
"""
