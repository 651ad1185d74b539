"""Select the training rows from which a classifier learns best."""

__version__ = "0.1.0"
