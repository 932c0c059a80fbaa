"""What training stores: runs, checkpoints and exports. Nothing here unpickles."""
