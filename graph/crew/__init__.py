"""Sub-agents and teams. Each agent is a session of its own, which its parent's `execute` drives."""
