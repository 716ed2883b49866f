"""The protocol between agents, problem families and whatever runs them."""
