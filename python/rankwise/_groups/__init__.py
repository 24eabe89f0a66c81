"""Groups of ranks, and the transports that they run on."""
