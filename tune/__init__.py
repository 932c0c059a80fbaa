"""Many runs: searches and studies on Ray Tune."""
