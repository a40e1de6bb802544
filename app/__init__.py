"""What people and programs talk to: the command line, one-shot mode and line mode."""
