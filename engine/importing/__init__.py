"""Runs made from the saved outputs of any model."""
