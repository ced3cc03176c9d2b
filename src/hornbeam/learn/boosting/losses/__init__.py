"""The losses that gradient boosting lowers.

To add one, write a subclass of `base.Loss`, give it a line in `choice.py`, and add its name to the type in
`parameters/boosting.py`, from which checks, help and flags follow.
"""
