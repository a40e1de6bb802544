"""What the source files define and use, and which of those definitions matter most."""
