"""What opens over the conversation, and gives one answer."""
