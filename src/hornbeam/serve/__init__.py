"""Prediction, on compact nodes derived from a model."""
