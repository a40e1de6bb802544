"""What `piton agents` does."""
