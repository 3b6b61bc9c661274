"""What pyproject.toml declares, against what the code imports and the requirement files pin."""

import ast
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib  # pytest installs it there

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
WITH_GEO = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["geo"]
# numba and PySpark each work with one release of these, and pin it themselves.
PINNED_BY_OTHERS = {"llvmlite", "py4j"}


def by_name(lines, python):
    """The requirements that apply to that version of Python."""
    versions = {"python_version": python, "python_full_version": f"{python}.0"}
    return {
        canonicalize_name(requirement.name): requirement
        for requirement in map(Requirement, lines)
        if not requirement.marker or requirement.marker.evaluate(versions)
    }


def version_after(operator, requirement):
    (version,) = (each.version for each in requirement.specifier if each.operator == operator)
    return Version(version)


def pins(name, python):
    lines = (ROOT / "requirements" / f"{name}.txt").read_text().splitlines()
    pinned = by_name([line for line in lines if line and not line.startswith("#")], python)
    return {name: version_after("==", requirement) for name, requirement in pinned.items()}


def imported_modules(source):
    for node in ast.walk(ast.parse(source.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.split(".")[0]


def test_every_imported_library_is_declared():
    modules = {
        module
        for folder in ("slabscan", "local_clustering", "merge", "partitioning")
        for source in (ROOT / folder).rglob("*.py")
        for module in imported_modules(source)
    }
    distributions = packages_distributions()
    libraries = {
        canonicalize_name(distributions.get(module, [module])[0])
        for module in modules - sys.stdlib_module_names - {"slabscan"}
    }
    assert libraries - set(by_name(WITH_GEO, "3.10")) == PINNED_BY_OTHERS


def test_the_lowest_versions_are_the_declared_lower_bounds():
    declared, lowest = by_name(WITH_GEO, "3.10"), pins("lowest", "3.10")
    bounds = {name: version_after(">=", requirement) for name, requirement in declared.items()}
    assert {name: lowest.get(name) for name in declared} == bounds


@pytest.mark.parametrize("python", ["3.10", "3.11", "3.12"])
@pytest.mark.parametrize("file", ["run", "test", "benchmark"])
def test_the_pinned_versions_are_within_the_declared_bounds(file, python):
    pinned = pins(file, python)
    for name, requirement in by_name(PROJECT["dependencies"], python).items():
        assert pinned[name] in requirement.specifier, name
