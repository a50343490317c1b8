"""The spec of the sampler ``hmm``. Its code loads at first use."""

import knockoff_plugins as kp


def _example() -> object:
    from .hmm.sampler import example_genotypes

    return example_genotypes()


@kp.hookimpl
def knockoff_samplers() -> list[kp.SamplerSpec]:
    return [
        kp.SamplerSpec(
            name="hmm",
            target=f"{__package__}.hmm.sampler:hmm",
            summary="Hidden Markov knockoffs, for genotypes 0, 1 and 2 in their order on the genome",
            guarantee="Approximate: for any y, it assumes unrelated people whose haplotypes follow a hidden "
            "Markov model, and estimates that model.",
            groups=True,
            missing=True,
            example=_example,
        )
    ]
