"""A small set of outputs to commit, and a check of what a reader finds there."""

from pathlib import Path

from slabscan.files.commit import commit, recover
from slabscan.files.outputs import Output

# The CSV output brings its summary file along. They lie in two directories.
FILES = {
    "--output": ("a/out.csv", [""]),
    "--clusters": ("b/clusters", ["/part-0", "/part-1"]),
    "--save-model": ("b/model", ["/core_points/part-0"]),
}


def outputs_in(root, flags=FILES):
    return [
        Output.at(flag, root.child(FILES[flag][0]), is_file=flag == "--output") for flag in flags
    ]


def staged(root, version, flags=FILES):
    """Old and new files have the same names and sizes, so neither can tell them apart."""
    outputs = outputs_in(root, flags)
    for output in outputs:
        output.claim()
        for name in FILES[output.flag][1]:
            root.at(output.staged.uri + name).write(version.encode())
    return outputs


def finish(outputs, version):
    try:
        commit(outputs, {"slabscan": version}, overwrite=True)
    finally:
        for output in outputs:
            output.clean_up()


def recover_through(root, flag, spark=None):
    """What a run does first if it names only that one output."""
    recover(outputs_in(root, [flag]), spark)


def visible(files):
    return {name: content for name, content in files.items() if "/." not in f"/{name}"}


def local_files(directory):
    paths = (path for path in Path(directory).rglob("*") if path.is_file())
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}


def assert_never_misleads(found, old, new):
    """Even before recovery, old never lies beside new, and _SUCCESS means a whole directory."""
    version = old if found.items() <= old.items() else new
    assert found.items() <= version.items()
    for directory in (name.removesuffix("_SUCCESS") for name in found if "_SUCCESS" in name):
        assert {name for name in version if name.startswith(directory)} <= found.keys()
