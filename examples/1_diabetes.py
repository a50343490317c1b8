"""
From a table to a report
========================

Which of ten measurements on 442 patients tell us how far their diabetes will have progressed a year
later?
"""

from html import escape

from sklearn.datasets import load_diabetes

import knockoff_plugins as kp

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X["sex"] = X["sex"].astype(int).astype("category")
print(X.head())

# %%
# ``bp`` is blood pressure, and ``s1`` to ``s6`` are blood tests. We fix the target FDR and the seed
# before we look at any result.

result = kp.knockoff_filter(X, y, fdr=0.1, rng=0)
print(result)

# %%
# Each selected feature tells something that the nine others do not. The blood tests ``s1`` to ``s4`` are
# all measures of cholesterol, and nearly determine one another, so it is hard for any one of them to
# show that.

_ = result.plot()

# %%
# How large are the effects? They are in the table's own units: for ``bmi``, the rise in the response for
# one more kg/m². The intervals allow for the same data having chosen the features.

print(result.effects().round(2))
_ = result.plot(kind="effects")

# %%
# ``result.to_html()`` gives all this as one page, with a methods paragraph for a paper. Here it is, in a
# frame.


class Frame:
    def _repr_html_(self):
        page = escape(result.to_html())
        return f'<iframe title="The report" srcdoc="{page}" width="100%" height="600"></iframe>'


Frame()
