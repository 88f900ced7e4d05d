"""What every benchmark shares. A benchmark is `benchmarks/<job>.py`, written like this:

    from harness import Comparison, main, timed

    def compare(quick: bool) -> Iterator[Comparison]:
        ours, result = timed(lambda: ft.cluster(table), warm_up=True)
        theirs, labels = timed(lambda: sweep(table))
        yield Comparison("cluster, 100,000 rows", ours, "k-means sweep", theirs, "ARI", 0.91, 0.74)

    if __name__ == "__main__":
        main(compare)

Import peers inside `compare`. `quick` asks for small inputs. `python benchmarks/run.py` runs them all.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

Answer = TypeVar("Answer")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Comparison:
    """One row of the table. Both sides are timed in the same run, on the same input."""

    case: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    measure: str = ""  # what the scores are, such as "MASE"
    score: float | None = None
    peer_score: float | None = None


def timed(work: Callable[[], Answer], repeats: int = 1, warm_up: bool = False) -> tuple[float, Answer]:
    """The least wall time of `repeats` calls, and the answer. A warm-up call first pays for imports and compiling."""
    if warm_up:
        work()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - began)
    return min(times), answer


def run_python(*arguments: object) -> None:
    """A whole process, as a user would start it; `run_python("-m", "foretell", ...)` is the command line."""
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def shared_data(*parts: str) -> Path:
    """A public data set kept beside the checkout. Without it, the rest of the benchmark is skipped."""
    path = SHARED_DATA.joinpath(*parts)
    if not path.exists():
        raise FileNotFoundError(f"needs {path}")
    return path


def table(comparisons: Iterable[Comparison]) -> str:
    """Markdown, aligned so that it also reads in a terminal."""
    header = ["case", "seconds", "peer", "peer's seconds", "times faster", "measure", "score", "peer's score"]
    rows = [header, *map(_cells, comparisons)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def _cells(row: Comparison) -> list[str]:
    ratio = row.peer_seconds / row.seconds if row.peer_seconds else None
    values = [row.case, row.seconds, row.peer, row.peer_seconds, ratio, row.measure, row.score, row.peer_score]
    return [value if isinstance(value, str) else "" if value is None else _short(value) for value in values]


def _short(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"


def main(compare: Callable[[bool], Iterable[Comparison]]) -> None:
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("--quick", action="store_true", help="use small inputs")
    parser.add_argument("--json", type=Path, help="write the rows to this file instead of printing a table")
    arguments = parser.parse_args()
    rows = []
    try:
        for row in compare(arguments.quick):
            print(f"{row.case}: {row.seconds:.3g} s", file=sys.stderr)
            rows.append(row)
    except (ModuleNotFoundError, FileNotFoundError) as missing:
        sys.exit(f"Stopped early: {missing}")
    finally:
        if arguments.json:
            arguments.json.write_text(json.dumps([asdict(row) for row in rows], default=float))
        else:
            print(table(rows))
