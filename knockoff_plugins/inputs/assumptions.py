"""What a method's guarantee assumes besides, because of what was done to the table."""

from __future__ import annotations

from .dataset import Dataset


def qualified(guarantee: str, data: Dataset) -> str:
    """The guarantee, made true of this data set."""
    further = []
    if data.covariates is not None:
        further.append(
            "These assumptions apply once the covariates are taken out, each as levels or as a smooth curve."
        )
    if len(data.parts):
        further.append("For the parts of a whole, they apply to the log-ratios.")
    if data.dependence:
        inferred = "Approximate: which rows depend on each other was inferred from the table."
        guarantee = f"{inferred} If that is right: {guarantee[:1].lower()}{guarantee[1:]}"
    return " ".join([guarantee, *further])
