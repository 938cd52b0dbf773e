import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from hypothesis import HealthCheck, settings

settings.register_profile(
    "covey", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("covey")
