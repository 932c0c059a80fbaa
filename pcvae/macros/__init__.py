"""Replies that recur, with a slot for each value, in a form that a team can read and change."""
