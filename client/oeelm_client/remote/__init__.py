"""What `Client` and `AsyncClient` are made of. None of it is public.

Without I/O, and shared by both:

- `outbox`: the requests that await a reply, which is what makes delivery exactly once.
- `session`: the WebSocket's bytes, and when to give a connection up and try another.
- `endpoint`: the server's address, and HTTP requests with their retries.
- `catalogue`, `attached`, `learning` and `queries`: the verbs of a client and of a model, each
  written once, as a generator that yields what it waits for.
- `tally` and `forks`: warnings at a bounded rate, and what a forked child must not inherit.

`threaded` and `asynchronous` move the bytes and do the waiting, with a thread or with asyncio.
"""
