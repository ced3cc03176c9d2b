"""How a single tree was grown and pruned, step by step. Every score comes from the learner itself."""
