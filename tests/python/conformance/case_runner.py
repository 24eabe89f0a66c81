"""Makes a case's calls through the public Python interface."""

import base64
import json
from unittest import mock

import case_values as values
import numpy as np

import rankwise as rw
from rankwise._data import values as package_values

ARRAYS = "values mask weight labels denominators part fill lengths q epsilon min_change y seconds"
PARSERS = dict.fromkeys(ARRAYS.split(), values.array) | {
    "by": values.keys,
    "edges": values.array,
    "ids": values.keys,
    "keys": values.keys,
    "plan": values.plan,
    "bytes": bytes.fromhex,
}
TAKE_ROWS = {"rows.collect", "group.gather", "group.broadcast", "pad"}
EXPECTATIONS = {"expect", "error", "exchanges", "sends"}
TRANSPORT_CODES = {
    "rank_absent",
    "transport_failed",
    "corrupt_message",
    "version_mismatch",
    "group_closed",
}


class Relay:
    """Stands between the calls and a backend, to see and damage what they send."""

    def __init__(self, rank, size, all_gather):
        self.rank, self.size, self.pass_on = rank, size, all_gather
        self.sent, self.damage, self.loses = [], None, None
        self.exchanges = 0

    def all_gather(self, mine, timeout):
        if self.damage and not self.sent:
            start, patch = self.damage["offset"], bytes.fromhex(self.damage["bytes"])
            mine = mine[:start] + patch + mine[start + len(patch) :]
        self.sent.append(mine)
        self.exchanges += 1
        reply = self.pass_on(mine)
        if self.loses == len(self.sent) - 1:
            raise ConnectionError("the reply was lost")
        return reply


class LateCopy:
    """Stands for a copy from a device. It goes by the group's exchanges, not by the clock."""

    def __init__(self, array, relay, exchanges):
        self.array, self.relay, self.due = array, relay, relay.exchanges + exchanges
        self.host = np.zeros_like(array)

    def ready(self):
        if self.relay.exchanges >= self.due:
            self.host[...] = self.array
        return self.relay.exchanges >= self.due


def let_late_copies_through():
    """The package makes such copies only of tensors on a GPU. Use it as a context manager."""
    readable = package_values.readable
    return mock.patch.object(
        package_values,
        "readable",
        lambda x, *rest: x if isinstance(x, LateCopy) else readable(x, *rest),
    )


def calls_of(case):
    return case["calls"] + case.get("then", [])


def relayed(case, rank, size, all_gather):
    """A group and its relay. `all_gather` keeps its own deadline."""
    relay = Relay(rank, size, all_gather)
    # A late rank checks on the others after each twentieth of the timeout, which takes real time.
    is_late = any("late" in call for call in calls_of(case))
    return rw.Group(relay, timeout=0.2 if is_late else 600), relay


def needs_relay(case):
    keys = {"exchanges", "sends", "damage", "loses", "late"}
    return any(call.keys() & keys for call in calls_of(case))


def derive(owner, name, copies=None, fails=False):
    def function(report):
        if fails:
            raise RuntimeError("it fails")
        return report[copies]

    owner.derive(name, function if copies or fails else None)


class Rank:
    """Has a method for each owner of calls."""

    def __init__(self, case, group, relay=None):
        self.group, self.relay, self.survivors = group, relay, None
        self.names = {call["name"] for call in calls_of(case) if "name" in call}
        self.case, self.failures = case, []
        self.metrics = rw.Metrics(group)
        self.lockstep = rw.Lockstep(group)
        self.evaluations, self.batches, self.chunks = {}, {}, []

    def perform(self, calls, first_number=0):
        for number, call in enumerate(calls, first_number):
            if self.group.rank in call.get("on", [self.group.rank]):
                self.failures += judge(self, call, number)

    def go_on(self, survivors, relay=None):
        self.group, self.relay, self.survivors = survivors, relay, survivors
        self.perform(self.case["then"], len(self.case["calls"]))

    def make(self, call):
        parsers = PARSERS | ({"values": values.rows} if call["call"] in TAKE_ROWS else {})
        arguments = {
            key: parsers[key](node) if key in parsers else node
            for key, node in call.items()
            if key not in EXPECTATIONS | {"call", "on", "damage", "loses"}
        }
        owner, _, method = call["call"].partition(".")
        return getattr(self, f"on_{owner}")(method, **arguments)

    def record(self, recorder, verb, name, **options):
        given = options.pop("values")
        if "late" in options:
            given = LateCopy(np.asarray(given), self.relay, options.pop("late"))
        return getattr(recorder, verb)(name, given, **options)

    def on_state(self, owner, method, **options):
        if method == "derive":
            return derive(owner, **options)
        method = method.removesuffix("_from_python")
        if method == "save":
            options["survivors"] = self.survivors
        found = getattr(owner, method)(
            *[options.pop("bytes")] if method in ("load", "absorb") else [], **options
        )
        if method == "absorb":
            return found
        if isinstance(found, rw.Report):
            warnings = len(found._core.warnings())
            return values.of_report(found, self.names) | (
                {"": {"warnings": warnings}} if warnings else {}
            )
        if isinstance(found, rw.EvaluationResult):
            # Python's own record of warnings is shared by the threads that simulate the ranks.
            self.warnings = len(found.metrics._core.warnings())
            return values.of_result(found, self.names)
        return found.hex() if isinstance(found, bytes) else values.of_numbers(found)

    def on_metrics(self, method, **options):
        if method == "new":
            self.metrics = rw.Metrics(self.group, **options)
            return None
        if method == "integer_keys":
            return self.metrics.local().integer_keys(**options)
        make = self.record if hasattr(rw.Recorder, method) else self.on_state
        return make(self.metrics, method, **options)

    def on_evaluation(self, method, evaluation="", sink=False, **options):
        if method == "new":
            outlet = self.chunks.append if sink else None
            self.evaluations[evaluation] = rw.Evaluation(self.group, sink=outlet, **options)
        elif method == "batch":
            self.batches[evaluation] = self.evaluations[evaluation].batch(**options)
        elif method == "warnings":
            return self.warnings
        elif method in ("doubt", "fingerprint"):
            getattr(self.evaluations[evaluation]._core, method)(**options)
        elif method == "chunks":
            return [values.of_chunk(self.chunks.pop(0)) for _ in self.chunks.copy()]
        else:
            return self.on_state(self.evaluations[evaluation], method, **options)
        return None

    def on_rows(self, method, evaluation="", **options):
        if method in ("discard", "skip"):
            return getattr(self.batches[evaluation], method)()
        return self.record(self.batches[evaluation], method, **options)

    def on_group(self, method, **options):
        if method == "closed":
            return self.group.closed
        if method == "fail":
            return self.group.fail(options["cause"])
        if method == "gather":
            rows, counts = self.group.gather(**options)
            return {"rows": values.of_rows(rows), "counts": counts}
        if method == "gather_pattern":
            pattern = bytes.fromhex(options["pattern"])
            mine = np.frombuffer(values.repeated(pattern, options["size"]), np.uint8)
            rows, _ = self.group.gather(mine[None])
            return [values.of_pattern(row.tobytes(), len(pattern)) for row in rows]
        if method == "broadcast":
            return values.of_rows(self.group.broadcast(list(options.pop("values")), **options))
        return getattr(self.group, method)(options.pop("value"), **options)

    def on_plan(self, _, plan):
        return values.of_plan(plan)

    def on_pad(self, _, **options):
        padded = rw.pad(options.pop("values"), **options)._asdict()
        return {part: values.of_array(padded[part]) for part in ("values", "mask", "lengths")}

    def on_unpad(self, _, **options):
        return values.of_rows(rw.unpad(**options))

    def on_training(self, method, **options):
        if method == "lockstep":
            return {"goes_on": self.lockstep.next(options["value"]), "filler": self.lockstep.filler}
        if method == "turn":
            turn = rw._core.take_turn(self.group, **options)
            return dict(zip(("flush", "step", "lender"), turn, strict=True))
        if method == "check":
            return self.check(**options)
        if method == "new_stopping":
            self.stopping = rw.EarlyStopping(options.pop("name"), **options)
            return None
        if method == "save_stopping":
            return base64.b64decode(self.stopping.state_dict()["snapshot"]).hex()
        if method == "load_stopping":
            text = base64.b64encode(options["bytes"]).decode()
            return self.stopping.load_state_dict({"snapshot": text})
        if method in ("sync_and_update", "update_stopping"):
            report = {options["name"]: options["value"]} if options else self.metrics.sync()
            improved = self.stopping.update(report)
            return {"improved": improved, "stop": self.stopping.should_stop}
        if method == "moments_by_key":
            moments = rw.moments_by_key(self.group, **options)._asdict()
            return {name: values.of_numbers(moment) for name, moment in moments.items()}
        if method == "whiten":
            return values.of_array(rw.whiten(self.group, **options))
        return getattr(rw, method)(self.group, *map(values.array, options.pop("masks")), **options)

    def check(self, batch_size, fields, **options):
        check = rw.StepCheck(self.group, batch_size)
        for field in fields:
            if "length" in field:
                check.field(field["name"], [None] * field["length"])
            elif "array" in field:
                check.field(field["name"], np.zeros(field["array"]))
            elif "scores" in field:
                check.scores(field["name"], np.zeros(field["scores"]))
            else:
                check.scores(field["name"], [np.zeros(field["score"])] * batch_size)
        check.run(**options)


def proper_class(error):
    if error.code in TRANSPORT_CODES:
        return rw.TransportError
    return rw.AgreedError if error.ranks or error.code == "missing_ids" else rw.InputError


def describe_frame(frame, expected):
    if expected and "start" not in expected[0]:
        return {"size": len(frame)}
    return {"size": len(frame), "start": frame.rstrip(b"\0").hex()}


def padded(send):
    """As a transport sees it that has only all_gather, like the relay."""
    start = {"start": send["start"]} if "start" in send else {}
    return {"size": send.get("longest", send["size"])} | start


def observe(rank, call):
    message, relay = "", rank.relay
    if relay:
        relay.sent, relay.damage, relay.loses = [], call.get("damage"), call.get("loses")
    try:
        actual = {"expect": rank.make(call)}
    except rw.Error as error:
        actual, message = {"error": {"code": error.code, "ranks": error.ranks}}, str(error)
        if not isinstance(error, proper_class(error)):
            actual["class"] = type(error).__name__
    if "exchanges" in call:
        actual["exchanges"] = len(relay.sent)
    if "sends" in call:
        actual["sends"] = [describe_frame(frame, call["sends"]) for frame in relay.sent]
    return actual, message


def judge(rank, call, number):
    """Makes the call, and lists what went wrong."""
    actual, message = observe(rank, call)
    expected = {} if "error" in call else {"expect": None}
    expected |= {key: call[key] for key in EXPECTATIONS & call.keys()}
    if "sends" in call:
        expected["sends"] = list(map(padded, call["sends"]))
    # As text, because == takes -0.0 for 0.0 and 1.0 for 1.
    actual, expected = (json.dumps(x, sort_keys=True) for x in (actual, expected))
    if actual == expected:
        return []
    where = f"rank {rank.group.rank}, call {number} ({call['call']})"
    return [f"{where}\n  expected {expected}\n  actual   {actual}\n  {message}"]
