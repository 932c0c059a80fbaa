"""The terminal chat. `session` holds a conversation; `screen` joins it to widgets and dialogs."""
