import asyncio
from contextlib import asynccontextmanager

from ltui.screen.app import Explorer


@asynccontextmanager
async def opened(run, size=(120, 40), **options):
    app = Explorer(run, **options)
    async with app.run_test(size=size) as pilot:
        await settle(pilot)
        yield pilot


async def settle(pilot):
    """Until no lane has work, and all that they delivered is drawn."""
    for _ in range(20_000):
        sessions = [
            screen.session for screen in pilot.app.screen_stack if hasattr(screen, "session")
        ]
        lanes = [lane for session in sessions for lane in session.lanes] + [
            screen.lane for screen in pilot.app.screen_stack if hasattr(screen, "lane")
        ]
        idle = not any(lane.busy for lane in lanes)
        await pilot.pause(0)
        if idle and not any(lane.busy for lane in lanes):
            return
        await asyncio.sleep(0.01)
    raise TimeoutError


async def press(pilot, *keys):
    for key in keys:
        await pilot.press(key)
        await settle(pilot)


def text(pilot):
    return "\n".join(strip.text for strip in pilot.app.screen._compositor.render_strips())
