"""Exact SHAP values."""
