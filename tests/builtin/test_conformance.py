import knockoff_plugins as kp
from knockoff_plugins.testing import parametrize_with_checks

# Smaller ensembles, to keep the suite quick.
QUICK = {}
BUILT_IN = [spec for spec in [*kp.list_statistics(), *kp.list_samplers()] if spec.provider == "builtin"]


@parametrize_with_checks([(spec, QUICK.get(spec.name)) for spec in BUILT_IN])
def test_built_ins_conform(check):
    check()
