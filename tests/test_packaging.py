"""An editable install finds every folder, but a wheel holds only those that pyproject.toml lists."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_package_is_listed():
    setup = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join([package, *file.parent.relative_to(ROOT / folder).parts])
        for package, folder in setup["package-dir"].items()
        for file in (ROOT / folder).rglob("*.py")
    }
    assert found == set(setup["packages"])
