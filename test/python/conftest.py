import os
import signal

from hypothesis import HealthCheck, settings

os.environ["JAX_NUM_CPU_DEVICES"] = "8"
# A shell starts a background job with SIGINT ignored, and the test of Ctrl-C would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "meshir",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("meshir")
