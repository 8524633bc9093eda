"""Long work on the event loop, which gives the other sockets a turn as it goes."""

import asyncio
import time

TURN_SECONDS = 0.0003

_next = asyncio.Lock()  # of all such work, one piece runs in each round of the loop


class Turn:
    def __init__(self) -> None:
        self._ends = time.perf_counter() + TURN_SECONDS

    async def share(self) -> None:
        """Let the loop go round, if this turn is over."""
        if time.perf_counter() > self._ends:
            async with _next:
                await asyncio.sleep(0)
            self._ends = time.perf_counter() + TURN_SECONDS
