"""
Columns that are nearly the same
================================

Thirty measurements of cell nuclei describe each of 569 breast masses. Many say almost the same thing: a
radius, a perimeter and an area hardly differ. Which tell a benign mass from a malignant one?
"""

from sklearn.datasets import load_breast_cancer

import knockoff_plugins as kp

data = load_breast_cancer(as_frame=True)
X, y = data.data, data.target.map(dict(enumerate(data.target_names)))
print(X[["mean radius", "mean perimeter", "mean area"]].corr().round(3))

# %%
# No one of these three adds much once the other two are known, however much size matters. So we ask
# about groups of columns. The groups come from what the columns mean, and y plays no part in them. With
# no such knowledge, ``groups="auto"`` finds them from the correlations.

kinds = {
    "size": "radius|perimeter|area",
    "concavity": "concav|compactness",
    "texture": "texture",
    "smoothness": "smoothness",
    "symmetry": "symmetry",
    "fractal dimension": "fractal",
}
groups = {label: list(X.filter(regex=pattern)) for label, pattern in kinds.items()}
result = kp.knockoff_filter(X, y, groups=groups, fdr=0.1, rng=0)
print(result.to_frame().groupby("group")[["selected", "q_value"]].first().sort_values("q_value"))

# %%
# The FDR now counts groups. A selected group holds at least one column that matters, and the result does
# not say which.

_ = result.plot()
