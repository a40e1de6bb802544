"""The nodes of the graph, one to a file, and the state and services that they share."""
