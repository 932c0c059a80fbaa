"""What a person touches: the `pcvae` command and the terminal screens."""
