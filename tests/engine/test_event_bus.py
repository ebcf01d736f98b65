"""Who is woken by an event, and by the end of the server."""

import anyio
import pytest

from multica_local.model.events import ConfigChanged, Event, RuntimeChanged
from multica_local.work.event_bus import EventBus


async def is_set(wakeup):
    with anyio.move_on_after(0.01) as wait:
        await wakeup.wait()
    return not wait.cancelled_caught


def test_a_handler_gets_its_own_kind_until_its_block_ends():
    bus, own, every = EventBus(), [], []
    events = [ConfigChanged(), RuntimeChanged("paused")]
    with bus.subscribed(RuntimeChanged, own.append), bus.subscribed(Event, every.append):
        bus.publish(events)
    bus.publish(events)
    assert (own, every) == (events[1:], events)


@pytest.mark.parametrize("closes_first", [False, True])
def test_a_close_wakes_a_listener_whenever_it_began(closes_first):
    bus = EventBus()

    async def listen():
        if closes_first:
            bus.close()
        with bus.listening(ConfigChanged, only=lambda _: False) as wakeup:
            if not closes_first:
                bus.publish([ConfigChanged()])
                assert not await is_set(wakeup)
                bus.close()
            with anyio.fail_after(30):
                await wakeup.wait()

    anyio.run(listen)
