"""Settings, messages, events and errors: the words that every other folder uses."""

VERSION = "0.1.0"
