"""Making sets whose answers are known, from a user's videos or from generated ones."""
