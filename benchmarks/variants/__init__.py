"""Checks that the algebraic laws fire on models that they were not developed on."""
