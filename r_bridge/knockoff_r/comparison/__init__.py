"""Parity: each stage of the filter beside R's, on the same matrices."""
