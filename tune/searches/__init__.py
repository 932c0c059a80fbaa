"""What `pcvae tune` is made of: a plan, a schedule that carries it out, and the results."""
