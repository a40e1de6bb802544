"""What outlives the process: checkpoints, the message log, the tool ledger and sessions."""
