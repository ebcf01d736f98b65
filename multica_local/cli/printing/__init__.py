"""How answers read in a terminal."""
