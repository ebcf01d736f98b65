"""Hands each commit's events to those who listen, so that nothing has to poll."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from multica_local.model.events import AnyEvent, Event
from multica_local.wakeup import Wakeup

Subscriber = Callable[[Sequence[AnyEvent]], None]


class EventBus:
    def __init__(self) -> None:
        self.subscribers: list[Subscriber] = []
        self.closed = False  # the server is stopping, and no more events will come

    def publish(self, events: Sequence[AnyEvent]) -> None:
        for subscriber in self.subscribers:
            subscriber(events)

    def close(self) -> None:
        self.closed = True
        self.publish([])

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
        wakeup = Wakeup()

        def wake(events: Sequence[AnyEvent]) -> None:
            if self.closed or any(isinstance(event, kinds) and (not only or only(event)) for event in events):
                wakeup.set()

        with self.subscribed(wake):
            yield wakeup
