"""What plugins declare, receive and return, and the registry that finds them."""
