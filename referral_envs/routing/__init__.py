"""What a table of results says about its experts, and who should get what. Plain NumPy, apart from any env."""
