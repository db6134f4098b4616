"""The bundle for a GPU machine."""
