import os

from hypothesis import HealthCheck, settings

os.environ["JAX_NUM_CPU_DEVICES"] = "8"

settings.register_profile(
    "meshir",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("meshir")
