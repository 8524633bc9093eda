"""What a fleet costs, how soon it recovers, and how large its database grows."""
