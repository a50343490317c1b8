"""Specs of the neural-network statistics."""

import knockoff_plugins as kp

SUMMARIES = {
    "deeppink": "A neural network in which each feature competes with its knockoff; finds interactions",
    "mlp": "Products of weights through a plain neural network (a baseline for deeppink)",
    "deeplift": "DeepLIFT multipliers of a plain neural network (a baseline for deeppink)",
}

NEURAL_STATISTICS = [
    kp.StatisticSpec(
        name=name,
        target=f"{__name__}.statistics:{name}",
        summary=summary,
        responses=kp.RESPONSES,
        requires=("torch",),
        remedy="pip install 'knockoff-plugins[torch]'",
    )
    for name, summary in SUMMARIES.items()
]
