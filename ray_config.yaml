cluster_name: pcvae
