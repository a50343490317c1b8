"""From the user's table to a checked `Dataset`."""
