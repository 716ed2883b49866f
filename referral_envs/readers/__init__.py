"""Users' files as columns and arrays."""
