"""Learning: criteria, split search, growing and pruning."""
