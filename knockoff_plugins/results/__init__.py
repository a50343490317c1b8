"""The result, and its forms as text and files."""
