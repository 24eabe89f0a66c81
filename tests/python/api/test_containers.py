"""Dataclasses, namedtuples and the containers of transformers keep their fields."""

import copy
import importlib
import io
import pickle
import subprocess
import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

import pytest
import torch
from torch.utils.data import DataLoader
from transformers import BatchEncoding
from transformers.utils import ModelOutput

import rankwise as rw
from raising import raises


class Pair(NamedTuple):
    score: Any
    label: Any


@dataclass(frozen=True, slots=True)
class Frozen:
    score: Any
    label: Any


@dataclass
class Output(ModelOutput):
    loss: Any = None
    score: Any = None
    label: Any = None


def encoding(**parts):
    return BatchEncoding(parts)


KINDS = pytest.mark.parametrize("kind", [Pair, Frozen, Output, encoding])


def columns(kind, ids):
    return kind(score=torch.tensor(ids) * 10, label=[f"n{i}" for i in ids])


def as_rows(kind, ids):
    return [kind(score=torch.tensor(i) * 10, label=f"n{i}") for i in ids]


def check(found, kind, score, label):
    assert (found.score.tolist(), found.label) == (score, label)
    assert found[0] is found.score
    assert found[1] is found.label
    if kind in (Pair, Frozen):
        assert isinstance(found, tuple)
        assert found._fields == ("score", "label")
    else:
        assert isinstance(found, dict)
        assert list(found) == ["score", "label"]


def check_whole(found, kind, make, ids):
    if make is columns:
        check(found, kind, [i * 10 for i in ids], [f"n{i}" for i in ids])
        return
    for i, row in zip(ids, found, strict=True):
        check(row, kind, i * 10, f"n{i}")


@KINDS
@pytest.mark.parametrize("make", [columns, as_rows])
def test_every_way_keeps_the_fields_also_on_a_rank_without_rows(kind, make):
    def program(group):
        ids = [[], [2, 0], [1]][group.rank]
        chunks = []
        plain, streamed = rw.Evaluation(group), rw.Evaluation(group, sink=chunks.append)
        for evaluation in (plain, streamed) if ids else ():
            evaluation.batch(ids).collect("x", make(kind, ids))
        resumed = rw.Evaluation(rw.Group.solo())
        resumed.load(plain.save())
        streamed.finish()
        for result in plain.finish(), resumed.finish(), *chunks:
            check_whole(result.rows["x"], kind, make, [0, 1, 2])
        check_whole(group.gather(make(kind, ids) if ids else []).rows, kind, make, [2, 0, 1])
        check_whole(group.broadcast(make(kind, ids) if ids else None, root=1), kind, make, [2, 0])
        return len(chunks)

    assert rw.simulate(3, program) == [1, 1, 1]


def gathered(value):
    return rw.Group.solo().gather(value).rows


def test_they_equal_the_tuple_or_dict_of_their_parts():
    assert gathered(Pair([1], ["a"])) == ([1], ["a"])
    assert gathered([Pair(1, "a")]) == [(1, "a")]
    assert gathered(encoding(label=["a"], score=[1])) == {"score": [1], "label": ["a"]}
    assert gathered(Pair(1, "a")) == [1, "a"]
    assert gathered(Frozen(1, "a")) == ([1], ["a"])


def test_they_nest_and_can_be_gathered_again():
    value = {"a": (Frozen(encoding(ids=[1]), Pair([2], [Output(score=3, label=Frozen(4, 5))])),)}
    [found] = gathered(gathered(value))["a"]
    assert (found.score.ids, found.label.score, found.label.label[0].label.label) == ([1], [2], 5)


def test_what_torch_returns_keeps_its_names():
    found = gathered(torch.tensor([[1, 7], [9, 3]]).max(dim=1))
    assert (found.values.tolist(), found.indices.tolist()) == ([7, 9], [1, 0])


def test_any_name_of_a_dataclass_is_an_attribute():
    @dataclass
    class Odd:
        values: Any
        index: Any
        _hidden: Any

    found = gathered(Odd([1], [2], [3]))
    assert (found.values, found.index, found._hidden) == ([1], [2], [3])


@pytest.mark.parametrize("kind", [Pair, Frozen])
def test_a_field_that_is_none_is_none_in_each_row(kind):
    evaluation = rw.Evaluation(rw.Group.solo())
    evaluation.batch([0, 1]).collect("x", kind(torch.ones(2), None))
    evaluation.batch([2]).collect("x", kind(torch.ones(1), ["a"]))
    assert evaluation.finish().rows["x"].label == [None, None, "a"]


def test_a_model_output_leaves_out_what_is_none():
    output = Output(score=torch.ones(2), label=["a", "b"])
    found = gathered(output)
    assert found[-1] == output[-1]
    assert found[1:] == output[1:]
    with pytest.raises(AttributeError, match=r"no field 'loss'.*get\('loss'\)"):
        _ = found.loss


@KINDS
@pytest.mark.parametrize("one", [torch.tensor(0.5), 0.5])
def test_one_number_for_the_batch_is_refused(kind, one):
    rows = rw.Evaluation(rw.Group.solo()).batch([0, 1])
    with raises("invalid_shape", r"x\['score'\] is one .* leave it out", rw.InputError):
        rows.collect("x", kind(score=one, label=torch.ones(2)))
    with raises("invalid_shape", '"score" has 1 row, but "label" has 2', rw.InputError):
        gathered(kind(score=one, label=torch.ones(2)))


def test_over_keeps_them_through_the_default_collation():
    dataset = [Pair(encoding(ids=(i, -i)), f"n{i}") for i in range(3)]
    evaluation = rw.Evaluation(rw.Group.solo())
    for batch, rows in evaluation.over(DataLoader(dataset, batch_size=2)):
        rows.collect("batch", batch)
        rows.collect("wrapped", Frozen(batch.score.ids, None))
        with raises("invalid_shape", "one int"):
            rows.collect("single", Frozen(1, 2))
    found = evaluation.finish().rows
    assert found["batch"].label == ["n0", "n1", "n2"]
    for ids in found["batch"].score.ids, found["wrapped"].score:
        assert [column.tolist() for column in ids] == [[0, 1, 2], [0, -1, -2]]


@KINDS
def test_they_pickle_and_copy(kind):
    found = gathered(columns(kind, [1, 2]))
    for twin in pickle.loads(pickle.dumps(found)), copy.deepcopy(found), copy.copy(found):
        check_whole(twin, kind, columns, [1, 2])
    file = io.BytesIO()
    torch.save(found, file)
    loaded = torch.load(io.BytesIO(file.getvalue()))
    assert (loaded.score.tolist(), loaded.label) == ([10, 20], ["n1", "n2"])


def test_another_process_loads_them_under_the_defaults_of_torch(tmp_path):
    torch.save(gathered(encoding(items=[1], ids=[2])), tmp_path / "dict")
    torch.save(gathered([Pair(1, "a")]), tmp_path / "tuple")
    program = (
        "import sys, torch; found = torch.load(sys.argv[1] + '/dict'); print(*found.items(), "
        "found.ids); import rankwise; print(torch.load(sys.argv[1] + '/tuple')[0].label)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True)
    assert printed == "('items', [1]) ('ids', [2]) [2]\na\n"


PEERS_MODULE = """
import pathlib
from dataclasses import dataclass
from typing import Any, NamedTuple

from transformers.utils import ModelOutput

def trip(*arguments):
    pathlib.Path(__file__).with_name("tripped").touch()

trip()

class Trapped:
    __reduce_ex__ = __setstate__ = trip

@dataclass
class Data(Trapped):
    score: Any
    label: Any

class Named(NamedTuple):
    score: Any
    label: Any
    __reduce_ex__ = trip

@dataclass
class Output(Trapped, ModelOutput):
    score: Any = None
    label: Any = None
"""


@pytest.mark.parametrize("make", [columns, as_rows])
@pytest.mark.parametrize(("name", "like"), [("Data", Frozen), ("Named", Pair), ("Output", Output)])
def test_receiving_imports_and_unpickles_nothing(tmp_path, monkeypatch, make, name, like):
    """The sender's module leaves a mark if it is imported again, or if its classes are pickled."""
    (tmp_path / "only_on_the_sender.py").write_text(PEERS_MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    value = make(getattr(importlib.import_module("only_on_the_sender"), name), [0, 1])
    del sys.modules["only_on_the_sender"]
    (tmp_path / "tripped").unlink()

    def program(group):
        mine = value if group.rank == 0 else []
        evaluation, resumed = rw.Evaluation(group), rw.Evaluation(rw.Group.solo())
        if group.rank == 0:
            evaluation.batch([0, 1]).collect("x", mine)
        snapshot = evaluation.save()
        assert b"only_on_the_sender" not in snapshot
        resumed.load(snapshot)
        rows = [each.finish().rows["x"] for each in (evaluation, resumed)]
        return [*rows, group.gather(mine).rows, group.broadcast(mine)]

    for found in rw.simulate(2, program)[1]:
        check_whole(found, like, make, [0, 1])
    assert "only_on_the_sender" not in sys.modules
    assert not (tmp_path / "tripped").exists()


def test_bytes_that_are_a_pickle_stay_bytes(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "tripped").touch, ()

    row = Frozen(pickle.dumps(Trap()), "label")
    received = rw.simulate(2, lambda group: group.broadcast(None if group.rank else row))[1]
    assert received.score == row.score
    assert not (tmp_path / "tripped").exists()
