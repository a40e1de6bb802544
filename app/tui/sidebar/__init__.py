"""The tabs beside the conversation."""
