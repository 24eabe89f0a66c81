"""A snapshot as a state dict. Users store these, so the form must stay readable."""

import base64
from collections.abc import Mapping

from .._errors import InputError


def to_state(snapshot: bytes) -> dict[str, str]:
    # Text passes through JSON and through torch.load(weights_only=True) in every version.
    return {"snapshot": base64.b64encode(snapshot).decode()}


def from_state(state: Mapping[str, str]) -> bytes:
    try:
        return base64.b64decode(state["snapshot"], validate=True)
    except (LookupError, TypeError, ValueError):
        raise InputError(
            "invalid_snapshot",
            'The state has no base64 text under "snapshot". Pass what state_dict() returned.',
        ) from None
