"""Checks the compiler on seeded random graphs. Run `python -m fuzz --help` in test/."""
