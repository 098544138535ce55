"""From hypotheses to one precise pose."""
