"""From the model to files. Nothing here can fail."""
