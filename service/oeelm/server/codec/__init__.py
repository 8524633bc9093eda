"""Requests from bytes, and replies to bytes."""
