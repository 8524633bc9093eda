"""The WebSocket of a model: a frame in, a reply out, in order."""
