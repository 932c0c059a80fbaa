"""The models that PCVAE is compared with. Each is a latent part for the shared backbone."""
