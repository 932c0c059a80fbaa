"""One module per sub-command. Each imports its heavy libraries late."""
