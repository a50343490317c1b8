"""The parts of the conditional randomisation test that need only X'X, X'y and y'y.

`fit` is the working regression, which `chain` samples. `blanking` repeats it without one unit's own
information, which gives what the other columns predict for that unit's z-score. `counting` turns predictions
and z-scores into a selection.
"""
