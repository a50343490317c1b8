"""
Does the FDR hold on my table?
==============================

On a real table, control of the FDR rests on a model of the columns. ``calibrate`` tests that: it plants
signals at random among your own columns, and counts the true and the false selections. Your response
plays no part, so this is a safe way to choose a method.

The table has 13 chemical measurements of 178 wines.
"""

from sklearn.datasets import load_wine

import knockoff_plugins as kp

X = load_wine(as_frame=True).data
methods = {"default": {}, "knockoff filter, 3 copies": {"copies": 3}}
calibration = kp.calibrate(X, methods=methods, responses=["linear", "skewed"], signals=4, runs=30, rng=0)
print(calibration)

# %%
# The bars are two standard errors. More runs shorten them. ``calibration.to_html()`` gives a page on
# which you can drag the target and look at single runs.

_ = calibration.plot()
