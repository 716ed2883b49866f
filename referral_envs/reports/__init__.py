"""Plots, tables and the leaderboard's page."""
