"""Metrics and evaluations, with their loaders, results and checkpoints."""
