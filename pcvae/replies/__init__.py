"""The one way for a reply: propose candidates, check each, and select some or abstain."""
