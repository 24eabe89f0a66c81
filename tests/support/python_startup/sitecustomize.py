"""Python runs this as it starts, in a test and in every process that the test starts."""

import atexit
import gc

# At the usual 700, a sixth of the tests' time goes on collecting, mostly during imports.
gc.set_threshold(100_000)
atexit.register(gc.freeze)
