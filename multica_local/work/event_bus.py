"""Hands each commit's events to those who listen, so that nothing has to poll."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

from multica_local.model.events import AnyEvent, Event
from multica_local.wakeup import Wakeup

Subscriber = Callable[[Sequence[AnyEvent]], None]
Listener = tuple[Wakeup, Callable[[AnyEvent], bool] | None]


class EventBus:
    def __init__(self) -> None:
        self.subscribers: list[Subscriber] = []
        self._listeners: defaultdict[type[Event], list[Listener]] = defaultdict(list)  # by the kind that they wait for
        self.closed = False  # the server is stopping, and no more events will come

    def publish(self, events: Sequence[AnyEvent]) -> None:
        for subscriber in self.subscribers:
            subscriber(events)
        for event in events:
            for wakeup, only in (*self._listeners[type(event)], *self._listeners[Event]):
                if not only or only(event):
                    wakeup.set()

    def close(self) -> None:
        self.closed = True
        self.publish([])
        for wakeup, _ in chain(*self._listeners.values()):
            wakeup.set()

    @contextmanager
    def subscribed(self, subscriber: Subscriber) -> Iterator[None]:
        self.subscribers.append(subscriber)
        try:
            yield
        finally:
            self.subscribers.remove(subscriber)

    @contextmanager
    def listening(self, *kinds: type[Event], only: Callable[[AnyEvent], bool] | None = None) -> Iterator[Wakeup]:
        """A wake-up that is set by each event of these kinds that passes `only`, and when the bus closes."""
        listener = (Wakeup(), only)
        for kind in kinds:
            self._listeners[kind].append(listener)
        try:
            yield listener[0]
        finally:
            for kind in kinds:
                self._listeners[kind].remove(listener)
