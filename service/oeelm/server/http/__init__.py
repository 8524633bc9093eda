"""The HTTP API: who may ask, the routes, and their bounds."""
