"""Runs the installed programs as a user would."""

import json
import subprocess
import sys
from pathlib import Path

BIN = Path(sys.executable).parent


def run(program, *arguments, status=0, **options):
    options.setdefault("text", True)
    command = [BIN / program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, timeout=300, **options)
    assert done.returncode == status, done.stderr
    return done


def milterd(*arguments, **options):
    return run("milterd", *arguments, **options)


def milterd_train(*arguments, **options):
    return run("milterd-train", *arguments, **options)


def json_lines(*arguments, **options):
    output = milterd(*arguments, "--json", **options).stdout
    return [json.loads(line) for line in output.split("\n") if line]
