"""Many jobs as Ray Tune trials. `runner.train_all` and `runner.run` are the ways in."""
