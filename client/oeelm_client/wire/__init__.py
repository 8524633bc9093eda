"""What crosses between a client and a server, declared once."""
