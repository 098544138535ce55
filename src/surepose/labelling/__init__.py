"""Labelled photos from a printed board: each camera's pose by the board, and the part's by all views."""
