"""Contextual bandits that fit a linear model to each expert."""
