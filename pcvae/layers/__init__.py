"""The layers that backbones and latent parts share."""
