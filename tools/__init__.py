"""What the model can do, one file a tool, and the policy that decides what needs approval."""
