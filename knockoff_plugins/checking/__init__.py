"""Checks of a method on a given table: calibration, diagnosis and the explorer."""
