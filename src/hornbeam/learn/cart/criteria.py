"""The gain with an L2 penalty, where the histogram search imports it."""

from hornbeam.learn.criteria import shrunk_gain

__all__ = ["shrunk_gain"]
