"""Tools behind ./dev."""
