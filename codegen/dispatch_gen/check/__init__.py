"""From entries to the model. Everything that a user can get wrong is found here or in read."""
