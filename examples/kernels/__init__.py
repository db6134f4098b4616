"""Scripts for Kernel Tuner, with only the import changed."""
