from contextlib import contextmanager

import pytest

import rankwise as rw


@contextmanager
def raises(code, match=None, kind=rw.Error, ranks=None):
    with pytest.raises(kind, match=match) as caught:
        yield
    assert caught.value.code == code
    assert ranks is None or caught.value.ranks == ranks
