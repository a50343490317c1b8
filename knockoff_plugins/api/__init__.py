"""The entry points, each a thin caller of the pipeline."""
