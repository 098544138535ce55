"""Learning from cached features and renders."""
