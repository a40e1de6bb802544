"""`piton demo`."""
