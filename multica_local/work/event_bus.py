"""Hands each commit's events to those who listen, so that nothing has to poll."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, TypeVar

from multica_local.model.events import AnyEvent, Event
from multica_local.wakeup import Wakeup

E = TypeVar("E")


class _Closed:
    """The kind under which handlers wait for the close. It is no `Event`, since it is neither stored nor streamed."""


class EventBus:
    def __init__(self) -> None:
        self._handlers: defaultdict[type, list[Callable[[Any], object]]] = defaultdict(list)
        self.closed = False  # the server is stopping

    def publish(self, events: Sequence[Event]) -> None:
        for event in events:
            for handler in (*self._handlers[type(event)], *self._handlers[Event]):
                handler(event)

    def close(self) -> None:
        self.closed = True
        for handler in tuple(self._handlers[_Closed]):
            handler(_Closed())

    def subscribe(self, kind: type[E], handler: Callable[[E], object]) -> None:
        """Calls the handler with each event of this kind from now on. `Event` stands for every kind."""
        self._handlers[kind].append(handler)

    @contextmanager
    def subscribed(self, kind: type[E], handler: Callable[[E], object]) -> Iterator[None]:
        """Subscribes for as long as the block lasts."""
        self.subscribe(kind, handler)
        try:
            yield
        finally:
            self._handlers[kind].remove(handler)

    def on_close(self, action: Callable[[], object]) -> AbstractContextManager[None]:
        """Calls `action` if the bus closes during the block, or at once if it is closed already."""
        if self.closed:
            action()
        return self.subscribed(_Closed, lambda _: action())

    @contextmanager
    def listening(self, *kinds: type[Event], only: Callable[[AnyEvent], bool] | None = None) -> Iterator[Wakeup]:
        """Gives a wake-up that is set by each event of these kinds that passes `only`, and by the bus's close."""
        wakeup = Wakeup()

        def wake(event: Any) -> None:
            if only is None or only(event):
                wakeup.set()

        with ExitStack() as stack:
            stack.enter_context(self.on_close(wakeup.set))
            for kind in kinds:
                stack.enter_context(self.subscribed(kind, wake))
            yield wakeup
