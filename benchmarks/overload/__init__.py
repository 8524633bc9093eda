"""A robot at 100 Hz on a server that other clients overload."""
