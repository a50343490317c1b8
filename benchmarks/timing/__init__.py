"""The rows of speed.py, and how they are measured and reported."""
