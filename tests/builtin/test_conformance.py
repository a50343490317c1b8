import knockoff_plugins as kp
from knockoff_plugins.testing import parametrize_with_checks

BUILT_IN = [
    spec
    for spec in [*kp.list_statistics(), *kp.list_samplers(), *kp.list_rules()]
    if spec.provider == "builtin"
]
# Shorter training and fewer trees keep the suite quick.
QUICK = {"random_forest": {"trees": 50}} | {name: {"steps": 60} for name in ("deeppink", "mlp", "deeplift")}
# These options bring a claim of sufficiency.
SUFFICIENT = [("mlr", {"transform": "none"}), ("lasso_coefdiff", {"penalty": 0.05})]


@parametrize_with_checks([(spec, QUICK.get(spec.name)) for spec in BUILT_IN] + SUFFICIENT)
def test_built_ins_conform(check):
    check()
