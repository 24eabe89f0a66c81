from contextlib import contextmanager

import pytest

import rankwise as rw


@contextmanager
def refused(code, kind=rw.InputError, ranks=()):
    with pytest.raises(kind) as raised:
        yield
    assert (raised.value.code, raised.value.ranks) == (code, list(ranks))
