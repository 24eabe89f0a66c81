import launching  # noqa: F401  # It tunes the garbage collector, before the slow imports.
