"""The entry of `slabscan` and of `jobs/cluster.py`."""

import argparse
import inspect
import logging
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib import import_module

from .commands.flags import build_parser
from .commands.interrupts import SIGNALS, end_child_processes, interruptible
from .errors import SlabscanError, redact, root_cause
from .settings import Settings

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    flags = argparse.Namespace(verbose=False)
    try:
        with interruptible():
            flags = build_parser().parse_args(arguments)
            print(redact(_run(flags)))
    except SlabscanError as error:
        print(f"slabscan: {error.message}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        print("slabscan: interrupted; this run has saved no results.", file=sys.stderr)
        return INTERRUPTED
    except Exception as error:
        told = (
            traceback.format_exc()
            if flags.verbose
            else f"{root_cause(error)}\nAdd --verbose to see more."
        )
        print(f"slabscan: {redact(told)}", file=sys.stderr)
        return 1
    return 0


def run_program(arguments: Sequence[str] | None = None) -> None:
    # `main` handles these while the command runs. Afterwards they must not cut the exit short.
    for number in SIGNALS:
        signal.signal(number, lambda *_: None)
    # Errors are reported once, in short, and not by the loggers of PySpark and py4j as well.
    logging.disable()
    # The rows pass between Spark and Python as Arrow, and never through pandas.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    status = main(arguments)
    if status == INTERRUPTED:
        end_child_processes()
        os._exit(status)  # a normal exit would wait for the thread that compiles the kernels
    sys.exit(status)


def _run(flags: argparse.Namespace) -> str:
    settings = [_settings(flags)] if hasattr(flags, "min_pts") else []
    return import_module(f"slabscan.commands.{flags.command}").run(flags, *settings)


def _settings(flags: argparse.Namespace) -> Settings:
    names = inspect.signature(Settings.checked).parameters
    given = {name: getattr(flags, name) for name in names if getattr(flags, name, None) is not None}
    return Settings.checked(**given)
