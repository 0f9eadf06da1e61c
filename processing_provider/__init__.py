"""The Processing provider and its icon."""
