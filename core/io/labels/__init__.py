"""From a user's features to bags of pixels."""
