"""Many jobs as Ray Tune trials."""
