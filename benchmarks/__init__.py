"""Measurements of ltui beside its alternatives, and the tools that drive its screen."""
