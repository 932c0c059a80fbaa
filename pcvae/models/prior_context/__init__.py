"""Prior context: the discrete latent y of PCVAE (section 3.3)."""
