"""What one session must observe, worked out without a database.

An event is a dict with a `type` and `data`. Its data holds a unique number `n`
and a `script`: for some subscriptions, the steps that their handler takes on
receiving it. A step is the name of one of Oracle's methods and its arguments.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

Event = dict[str, Any]
Step = list[Any]

FILTERS: dict[str | None, Callable[[str, int, int], bool]] = {
    None: lambda stream, version, n: True,
    "stream_id <> 'x'": lambda stream, version, n: stream != "x",
    "mod(stream_version, 2) = 1": lambda stream, version, n: version % 2 == 1,
    "nullif(mod((data->'n')::int, 3), 0) > 0":
        lambda stream, version, n: n % 3 != 0,
}


class Failure(Exception):
    """An SQL error; `call` wrote the event whose handler it last left."""

    def __init__(self, sqlstate: str) -> None:
        self.sqlstate = sqlstate
        self.call: int | None = None


@dataclass(frozen=True)
class Subscription:
    takes_array: bool
    types: list[str] | None
    filter: str | None
    on_error: str
    required: bool
    exclusive: bool
    model: str

    def matches(self, stream: str, version: int, event: Event) -> bool:
        return ((self.types is None or event["type"] in self.types)
                and FILTERS[self.filter](stream, version, event["data"]["n"]))


@dataclass(frozen=True, order=True)
class Delivery:
    """Sorts in the order in which deliveries are due."""

    call: int
    takes_array: bool
    position: int
    id: str
    skips: bool = field(compare=False)
    events: list[Event] = field(compare=False)


@dataclass
class Store:
    """All that a rollback undoes. Events appear as their numbers."""

    events: list[tuple[str, int, int]] = field(default_factory=list)
    models: dict[str, str] = field(
        default_factory=lambda: {"default": "running"})
    subscriptions: dict[str, Subscription] = field(default_factory=dict)
    states: dict[str, str] = field(default_factory=dict)
    due: list[Delivery] = field(default_factory=list)
    matched: list[tuple[str, int]] = field(default_factory=list)
    delivered: list[tuple[str, list[int]]] = field(default_factory=list)
    missed: dict[tuple[str, int], str] = field(default_factory=dict)

    def copy(self) -> "Store":
        return replace(self, **{k: v.copy() for k, v in vars(self).items()})


class Oracle:
    def __init__(self) -> None:
        self.store = Store()
        self.calls = 0
        self.busy: set[str] = set()

    def run(self, steps: list[Step]) -> None:
        for name, *arguments in steps:
            getattr(self, name)(*arguments)

    def fail(self) -> None:
        raise Failure("P0001")

    def attempt(self, steps: list[Step]) -> None:
        before = self.store.copy()
        try:
            self.run(steps)
        except Failure:
            self.store = before

    # Writing

    def execute(self, stream: str, events: list[Event]) -> int:
        version = self.append(stream, events, importing=False)
        while events and (
                ready := [d for d in self.store.due if d.id not in self.busy]):
            self.deliver(min(ready))
        return version

    def import_(self, stream: str, events: list[Event]) -> int:
        return self.append(stream, events, importing=True)

    def append(self, stream: str, events: list[Event], importing: bool) -> int:
        store = self.store
        self.calls += 1
        last = sum(row[0] == stream for row in store.events)
        numbered = list(enumerate(events, last + 1))
        store.events += [(stream, v, e["data"]["n"]) for v, e in numbered]
        for id, sub in store.subscriptions.items():
            hits = [(v, e) for v, e in numbered if sub.matches(stream, v, e)]
            if not hits:
                continue
            matching = [event for _, event in hits]
            store.matched += [(id, n) for n in numbers(matching)]
            reason = "imported" if importing else store.states[id]
            if reason != "running":
                if sub.required:
                    raise Failure("55000")
                self.miss(id, matching, reason)
                continue
            parts = ([(0, matching)] if sub.takes_array
                     else [(v, [event]) for v, event in hits])
            store.due += [
                Delivery(self.calls, sub.takes_array, position, id,
                         sub.on_error == "skip", part)
                for position, part in parts]
        return last + len(events)

    def deliver(self, delivery: Delivery) -> None:
        id = delivery.id
        self.store.due.remove(delivery)
        before, outer_calls = self.store.copy(), self.calls
        self.busy.add(id)
        try:
            self.store.delivered.append((id, numbers(delivery.events)))
            for event in delivery.events:
                self.run(event["data"]["script"].get(id, []))
        except Failure as failure:
            on_outer = failure.call is not None and failure.call <= outer_calls
            if on_outer or not delivery.skips:
                failure.call = min(delivery.call, failure.call or self.calls)
                raise
            self.store = before
            self.miss(id, delivery.events, "failed")
        finally:
            self.busy.remove(id)

    def miss(self, id: str, events: list[Event], reason: str) -> None:
        self.store.missed |= {(id, n): reason for n in numbers(events)}

    # Life cycle

    def subscribe(self, id: str, subscription: Subscription) -> None:
        state = known(self.store.models, subscription.model)
        if state == "shutdown":
            raise Failure("55000")
        if id in self.store.states:
            raise Failure("42710")
        self.store.subscriptions[id] = subscription
        self.store.states[id] = state

    def pause(self, id: str) -> bool:
        return switch(self.store.states, id, "paused")

    def resume(self, id: str) -> bool:
        return switch(self.store.states, id, "running")

    def cancel(self, id: str) -> bool:
        if id not in self.store.states:
            return False
        self.forget_missed(id)
        del self.store.subscriptions[id], self.store.states[id]
        return True

    def forget_missed(self, id: str) -> int:
        known(self.store.states, id)
        forgotten = [key for key in self.store.missed if key[0] == id]
        for key in forgotten:
            del self.store.missed[key]
            self.store.matched.remove(key)
        return len(forgotten)

    def stop(self, model: str) -> bool:
        if known(self.store.models, model) == "shutdown":
            return False
        return self.switch_model(model, "running", "stopped")

    def start(self, model: str) -> bool:
        if known(self.store.models, model) == "shutdown":
            raise Failure("55000")
        return self.switch_model(model, "stopped", "running")

    def switch_model(self, model: str, old: str, new: str) -> bool:
        states = self.store.states
        ids = [id for id in self.members(model) if states[id] == old]
        states.update(dict.fromkeys(ids, new))
        return switch(self.store.models, model, new) or bool(ids)

    def shutdown(self, model: str) -> bool:
        for id in self.members(model):
            self.cancel(id)
        return switch(self.store.models, model, "shutdown")

    def create_model(self, model: str) -> None:
        if self.store.models.get(model, "shutdown") != "shutdown":
            raise Failure("42710")
        self.store.models[model] = "running"

    def members(self, model: str) -> list[str]:
        return [id for id, subscription in self.store.subscriptions.items()
                if subscription.model == model]


def numbers(events: list[Event]) -> list[int]:
    return [event["data"]["n"] for event in events]


def known(states: dict[str, str], name: str) -> str:
    if name not in states:
        raise Failure("42704")
    return states[name]


def switch(states: dict[str, str], name: str, state: str) -> bool:
    changed = known(states, name) != state
    states[name] = state
    return changed
