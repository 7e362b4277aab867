import hypothesis
import jax
import matplotlib
import pytest

matplotlib.use("agg")
hypothesis.settings.register_profile(
    "quick", max_examples=30, deadline=None, derandomize=True, database=None
)
hypothesis.settings.load_profile("quick")


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield
