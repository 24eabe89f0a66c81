"""Translates users' numbers, arrays and containers for the core, and back."""
