"""The full screen, in Textual. It reads events and drives `Session`, and holds no agent logic."""
