"""Runs TorchMetrics objects on an evaluation's rows. Imported when the first one is given."""
