"""What pyproject.toml declares, against what the code imports and the requirement files pin."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
WITH_GEO = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["geo"]
# numba and PySpark each work with one release of these, and pin it themselves.
PINNED_BY_OTHERS = {"llvmlite", "py4j"}


def by_name(lines):
    return {canonicalize_name(each.name): each for each in map(Requirement, lines)}


def pins(name):
    pinned = by_name((ROOT / "requirements" / f"{name}.txt").read_text().splitlines())
    return {name: str(each.specifier).removeprefix("==") for name, each in pinned.items()}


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
    assert libraries - set(by_name(WITH_GEO)) == PINNED_BY_OTHERS


@pytest.mark.parametrize("file", ["run", "test", "benchmark"])
def test_the_pinned_versions_are_within_the_declared_bounds(file):
    pinned = pins(file)
    for name, requirement in by_name(PROJECT["dependencies"]).items():
        assert pinned[name] in requirement.specifier, name
