"""Specs of the built-in rules."""

import knockoff_plugins as kp

RULES = [
    kp.RuleSpec(
        name="crt",
        target=f"{__name__}.crt:crt",
        on_moments=f"{__name__}.crt_moments:crt_on_moments",
        summary="Each feature against its law given the others: no least selection, and no random draw",
        uses="laws",
        responses=kp.RESPONSE_KINDS,
        clusters=True,
        weights=True,
        exposure=True,
    ),
    kp.RuleSpec(
        name="crt_exact",
        target=f"{__name__}.crt_exact:crt_exact",
        summary="The same test with a finite-sample proof, for complete numeric columns and linear trends",
        uses="laws",
        responses={"continuous", "binary", "ordinal", "count"},
        groups=False,
    ),
    kp.RuleSpec(
        name="threshold",
        target=f"{__name__}.threshold:threshold",
        on_moments=f"{__name__}.threshold:threshold",
        summary="The knockoff filter: features that beat their knockoffs, with knockoff+, PFER or k-FWER",
        takes=("offset", "draws", "copies", "pfer", "kfwer"),
        responses=kp.RESPONSE_KINDS,
        exposure=True,  # its logarithm is among the covariates
    ),
]
