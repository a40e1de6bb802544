"""Looking at any state of a session, changing it, and going back to it with its files."""
