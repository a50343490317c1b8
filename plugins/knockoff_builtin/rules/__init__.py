"""Specs of the built-in rules."""

import knockoff_plugins as kp

RULES = [
    kp.RuleSpec(
        name="threshold",
        target=f"{__name__}.threshold:threshold",
        summary="The knockoff filter: features that beat their knockoffs, with knockoff+, PFER or k-FWER",
        takes=("offset", "draws", "copies", "pfer", "kfwer"),
        responses=kp.RESPONSE_KINDS,
        exposure=True,  # its logarithm is among the covariates
    ),
]
