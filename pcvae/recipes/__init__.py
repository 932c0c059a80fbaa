"""From the data and a user's choices to a run's settings."""
