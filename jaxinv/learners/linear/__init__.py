"""First-order learners, which play the inverse and the full-information game."""
