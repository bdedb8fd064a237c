import asyncio
import time
from contextlib import asynccontextmanager

from textual import events
from textual.keys import _character_to_key

from ltui.screen.app import Explorer


@asynccontextmanager
async def opened(run, size=(120, 40), **options):
    app = Explorer(run, **options)
    async with app.run_test(size=size) as pilot:
        await settle(pilot)
        yield pilot


async def settle(pilot, timeout=200):
    """Wait until no background work is left, and all that it delivered is drawn."""
    deadline = time.monotonic() + timeout

    def busy():
        nodes = [node for screen in pilot.app.screen_stack for node in (screen, *screen.children)]
        workers = [node.session.workers for node in nodes if hasattr(node, "session")]
        workers += [node.work for node in nodes if hasattr(node, "work")]
        return any(each.running for each in workers)

    while time.monotonic() < deadline:
        idle = not busy()
        await pilot.pause(0)
        if idle and not busy():
            return
        await asyncio.sleep(0.01)
    raise TimeoutError


async def tap(pilot, key):
    """Send a key without waiting for the CPU to fall idle, as `pilot.press` does."""
    character = key if len(key) == 1 else None
    pilot.app.post_message(events.Key(_character_to_key(key) if character else key, character))
    for _ in range(3):
        await pilot._wait_for_screen()
        await asyncio.sleep(0.002)


async def press(pilot, *keys):
    for key in keys:
        await pilot.press(key)
        await settle(pilot)


def text(pilot):
    return "\n".join(strip.text for strip in pilot.app.screen._compositor.render_strips())
