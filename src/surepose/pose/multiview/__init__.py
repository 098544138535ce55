"""One pose from several photos of a still scene."""
