"""The store of what can be computed again, and its keys."""
