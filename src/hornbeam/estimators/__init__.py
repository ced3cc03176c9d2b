"""The public classes: scikit-learn's interface over the learners and the model."""
