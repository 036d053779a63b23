import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

# Most examples are drawn from a seed, so shrinking them would take long and simplify little.
settings.register_profile(
    "quick",
    derandomize=True,
    phases=[Phase.explicit, Phase.generate],
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "fuzz", settings.get_profile("quick"), derandomize=False, max_examples=50, print_blob=True
)
settings.load_profile("quick")

# A shell starts a background job with Ctrl-C ignored, and the tests of Ctrl-C would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The folder of public graphs and known answers that lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the public data in ../shared")
    return folder


@pytest.fixture
def cli(capfd):
    """Run a command in this process, given as one line or as words: (exit status, stdout, stderr)."""
    from vertexflow.cli import main

    def run(first, *rest):
        return main([*first.split(), *map(str, rest)]), *capfd.readouterr()

    return run
