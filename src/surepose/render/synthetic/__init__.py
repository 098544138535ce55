"""Made-up shapes and scenes, for the demo, tests and training."""
