"""Makes a case's calls through the public Python interface."""

import base64
import json

import case_values as values
import numpy as np

import rankwise as rw

ARRAYS = "values mask weight labels denominators part fill lengths q epsilon min_change"
PARSERS = dict.fromkeys(ARRAYS.split(), values.array) | {
    "by": values.keys,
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
        self.sent, self.damage = [], None

    def all_gather(self, mine, timeout):
        if self.damage and not self.sent:
            start, patch = self.damage["offset"], bytes.fromhex(self.damage["bytes"])
            mine = mine[:start] + patch + mine[start + len(patch) :]
        self.sent.append(mine)
        return self.pass_on(mine, timeout)


def needs_relay(case):
    return any(call.keys() & {"exchanges", "sends", "damage"} for call in case["calls"])


class Rank:
    """Has a method for each owner of calls."""

    def __init__(self, group, names):
        self.group, self.names = group, names
        self.metrics = rw.Metrics(group)
        self.lockstep = rw.Lockstep(group)
        self.evaluations, self.batches, self.chunks = {}, {}, []

    def make(self, call):
        parsers = PARSERS | ({"values": values.rows} if call["call"] in TAKE_ROWS else {})
        arguments = {
            key: parsers[key](node) if key in parsers else node
            for key, node in call.items()
            if key not in EXPECTATIONS | {"call", "on", "damage"}
        }
        owner, _, method = call["call"].partition(".")
        return getattr(self, f"on_{owner}")(method, **arguments)

    def record(self, recorder, verb, name, **options):
        return getattr(recorder, verb)(name, options.pop("values"), **options)

    def on_state(self, owner, method, **options):
        method = method.removesuffix("_from_python")
        found = getattr(owner, method)(
            *[options.pop("bytes")] if method == "load" else [], **options
        )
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


def observe(rank, call, relay):
    message = ""
    if relay:
        relay.sent, relay.damage = [], call.get("damage")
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


def perform(case, group, relay=None):
    """What went wrong on this rank."""
    names = {call["name"] for call in case["calls"] if "name" in call}
    rank, failures = Rank(group, names), []
    for index, call in enumerate(case["calls"]):
        if group.rank not in call.get("on", [group.rank]):
            continue
        actual, message = observe(rank, call, relay)
        expected = {} if "error" in call else {"expect": None}
        expected |= {key: call[key] for key in EXPECTATIONS & call.keys()}
        # As text, because == takes -0.0 for 0.0 and 1.0 for 1.
        actual, expected = (json.dumps(x, sort_keys=True) for x in (actual, expected))
        if actual != expected:
            where = f"rank {group.rank}, call {index} ({call['call']})"
            failures.append(f"{where}\n  expected {expected}\n  actual   {actual}\n  {message}")
    return failures
