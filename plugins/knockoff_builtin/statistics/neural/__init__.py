"""Specs of the neural-network statistics."""

import knockoff_plugins as kp

NEURAL_STATISTICS: list[kp.StatisticSpec] = []
