"""The sub-commands. Each imports its heavy libraries late."""
