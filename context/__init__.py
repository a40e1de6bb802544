"""What the model is shown: instructions, the view of the history, and the budget for both."""
