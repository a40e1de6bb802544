"""Speaking to models: one file for each family of servers, and what they share."""
