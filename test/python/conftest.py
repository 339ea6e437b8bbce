import os
import signal

import pytest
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


def refuse_skip(report):
    if os.environ.get("MESHIR_NO_SKIPS") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"{report.longrepr[-1]}, but MESHIR_NO_SKIPS is set"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return refuse_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return refuse_skip((yield))
