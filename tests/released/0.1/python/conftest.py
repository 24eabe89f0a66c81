import os

import pytest

os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
pytest.register_assert_rewrite("every_field", "every_verb", "likeness", "refusals")
