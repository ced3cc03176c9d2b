"""The losses that gradient boosting lowers.

To add one, write a subclass of `base.Loss`, and give it a line in `choice.py`.
"""
