"""What `pcvae bench` measures in one process."""
