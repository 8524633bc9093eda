"""The `overview` of a log, with a `guess` at the command that replays it."""
