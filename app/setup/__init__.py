"""From a new install to a working model, and the commands that show how things are set."""
