"""How StepCheck asks PyTorch to move tensors. No GPU is used: the requests are only noted."""

import torch
from torch.overrides import TorchFunctionMode

import rankwise as rw


class NotedMoves(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.pinned = []
        self.moves = []

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = dict(keywords or {})
        if function is torch.Tensor.to:
            is_pinned = any(arguments[0] is tensor for tensor in self.pinned)
            self.moves.append((str(arguments[1]), is_pinned, keywords.get("non_blocking", False)))
            return arguments[0]
        pins = keywords.pop("pin_memory", False)
        result = function(*arguments, **keywords)
        if pins:
            self.pinned.append(result)
        return result


def moved_to(device, tensor):
    check = rw.StepCheck(rw.Group.solo(), 2, device=device).field("x", tensor)
    with NotedMoves() as noted:
        return check.run()["x"], noted.moves


def test_a_move_to_cuda_starts_from_a_pinned_snapshot_and_does_not_block():
    weights = torch.ones(1, requires_grad=True)
    moved, moves = moved_to("cuda:1", weights.expand(2))
    assert moves == [("cuda:1", True, True)]
    moved.sum().backward()
    weights.detach().zero_()
    assert (moved.tolist(), weights.grad.item()) == ([1, 1], 2)


def test_a_sparse_tensor_is_not_pinned():
    assert moved_to("cuda", torch.ones(2).to_sparse())[1] == [("cuda", False, True)]


def test_a_move_to_the_cpu_blocks_so_that_its_result_can_be_read():
    assert moved_to("cpu", torch.ones(2))[1] == [("cpu", False, False)]
