"""A rule with no floor on the selection (Janson and Su 2016)."""

import numpy as np

import knockoff_plugins as kp


def unbeaten(study: kp.Study) -> kp.Decision:
    """Select the features that win by more than any knockoff does."""
    W = study.score(1)[0].W
    return kp.Decision(
        evidence=W,
        threshold=np.min(W, where=max(0, -W.min()) < W, initial=np.inf),
        evidence_label=f"W ({study.statistic})",
        mirrored=True,
        q_values=kp.q_values(W),
        error_rate="expected number of false selections ≤ 1",
        guarantee=study.guarantee(),
        explanation="A knockoff won by more than any feature did.",
    )
