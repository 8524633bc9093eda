"""What the server and the clients check and compute alike: channels, geometry, errors, files."""
