"""Learners of the bandit game."""
