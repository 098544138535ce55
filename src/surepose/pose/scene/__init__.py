"""The parts in one photo, taken together."""
