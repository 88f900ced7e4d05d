"""Imports run one way, and heavy libraries wait until they are needed."""

import ast
import graphlib
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[1] / "src" / "foretell"

# A part may import itself and the layers below it, but not its neighbours.
LAYERS = [
    {"__main__"},
    {"cli"},
    {"__init__"},
    {"evaluating"},
    {"loading"},
    {"explore"},
    {"tabular", "forecasting"},
    {"evaluation"},
    {"results"},
    {"report", "models"},
    {"learners"},
    {"series"},
    {"saving"},
    {"kernels", "table"},
    {"notes"},
]
RANKS = {part: len(LAYERS) - depth for depth, layer in enumerate(LAYERS) for part in layer}
UTILITIES = {path.stem for path in PACKAGE.glob("*.py")} - set(RANKS)


def imported_parts(source):
    """The package's top-level parts that the source imports anywhere, even inside a function."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, "relative imports hide their direction"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for package, part, *_ in (f"{name}.__init__".split(".") for name in names):
            if package == "foretell" and part != "__version__":
                yield part if part in RANKS or part in UTILITIES else "__init__"


def upward_imports(part, source):
    return {
        other
        for other in imported_parts(source)
        if other != part and other not in UTILITIES and RANKS[other] >= RANKS.get(part, 0)
    }


def test_imports_run_one_way():
    assert {path.name for path in PACKAGE.iterdir() if (path / "__init__.py").exists()} <= set(RANKS)
    faults = {
        str(path.relative_to(PACKAGE)): upward_imports(Path(path.relative_to(PACKAGE).parts[0]).stem, path.read_bytes())
        for path in PACKAGE.rglob("*.py")
    }
    assert {path: parts for path, parts in faults.items() if parts} == {}


def import_graph(sources):
    """Which modules each one imports, anywhere in it. The package's own lazy names are left out."""
    graph = {}
    for module, source in sources.items():
        found = set()
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.ImportFrom):
                found |= {
                    name if (name := f"{node.module}.{each.name}") in sources else node.module for each in node.names
                }
            elif isinstance(node, ast.Import):
                found |= {each.name for each in node.names}
        graph[module] = found & set(sources) - {"foretell"}
    return graph


def modules():
    paths = {".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
    return {name.removesuffix(".__init__"): path.read_bytes() for name, path in paths.items()}


def test_no_module_imports_itself_by_way_of_others():
    graphlib.TopologicalSorter(import_graph(modules())).prepare()


def test_a_cycle_is_noticed():
    sources = {"a": "def late():\n from b import x", "b": "import a"}
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(import_graph(sources)).prepare()


def test_class_names_and_note_codes_each_stand_for_one_thing():
    names = Counter(
        node.name
        for module, source in modules().items()
        for node in ast.parse(source).body
        if isinstance(node, ast.ClassDef)
        or (module.startswith("foretell.notes.") and getattr(node, "decorator_list", 0))
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_an_upward_import_is_noticed():
    assert upward_imports("table", "def late():\n from foretell.models.base import Model") == {"models"}
    assert upward_imports("tabular", "from foretell import forecasting, metrics") == {"forecasting"}
    assert upward_imports("errors", "import foretell.series.panel") == {"series"}


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import foretell", {"numpy", "polars"}),
        ("from foretell.cli import main; sys.argv[1:] = ['forecast', '--help']; main()", {"numpy", "polars", "rich"}),
        (
            "import foretell; foretell.forecast(sys.argv[1], models='ets').report(sys.argv[2])",
            {"plotly", "pandas", "sklearn", "lightgbm", "holidays"},
        ),
    ],
    ids=["import", "help", "report"],
)
def test_heavy_libraries_are_not_loaded_early(code, unwanted, tmp_path):
    script = f"import sys, atexit; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); {code}"
    arguments = [PACKAGE.parents[1] / "examples" / "airline.csv", tmp_path / "report.html"]
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    assert "foretell" in done.stderr.split()
    assert unwanted & set(done.stderr.split()) == set()
