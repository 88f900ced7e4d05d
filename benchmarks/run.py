"""Run every benchmark in this folder, each in a process of its own, and print one table."""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import Comparison, table

HERE = Path(__file__).parent


def benchmarks() -> dict[str, Path]:
    """A file is a benchmark if it has a `compare`; the others are their helpers."""
    return {path.stem: path for path in sorted(HERE.glob("*.py")) if "\ndef compare(" in path.read_text("utf-8")}


def run(script: Path, quick: bool) -> tuple[list[Comparison], bool]:
    """The rows that it measured, and whether it got to its end."""
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder) / "rows.json"
        rows.write_text("[]")
        command = [sys.executable, script, "--json", rows, *(["--quick"] if quick else [])]
        status = subprocess.run(command, stdout=sys.stderr, check=False).returncode
        return [Comparison(**row) for row in json.loads(rows.read_text())], status == 0


def main() -> None:
    scripts = benchmarks()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(scripts)}; by default, all")
    parser.add_argument("--quick", action="store_true", help="use small inputs")
    arguments = parser.parse_args()
    if unknown := [job for job in arguments.jobs if job not in scripts]:
        parser.error(f"there is no benchmark {unknown[0]}; choose from {', '.join(scripts)}")

    results = {job: run(scripts[job], arguments.quick) for job in arguments.jobs or scripts}
    print(table(row for rows, _ in results.values() for row in rows))
    print(f"\n{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}")
    if unfinished := [job for job, (_, finished) in results.items() if not finished]:
        sys.exit(f"Did not finish: {', '.join(unfinished)}")


if __name__ == "__main__":
    main()
