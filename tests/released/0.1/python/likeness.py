"""Compares values by kind, dtype, shape and bits. The order of a dict's keys does not count."""

import numpy as np
import torch


def described(value):
    if isinstance(value, torch.Tensor):
        return "tensor", str(value.dtype), tuple(value.shape), repr(value.tolist())
    if isinstance(value, np.ndarray):
        return "array", value.dtype.name, value.shape, repr(value.tolist())
    if isinstance(value, dict):
        return {repr(key): described(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value).__name__, [described(item) for item in value]
    # repr tells -0.0 from 0.0, and makes NaN equal to itself.
    return type(value).__name__, repr(value)


def assert_alike(found, expected):
    assert described(found) == described(expected)
