"""Compares policies at equal numbers of samples trained. See docs/comparing.md."""
