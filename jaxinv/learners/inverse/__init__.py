"""Learners of the inverse game alone."""
