"""The dependency rules that import-linter cannot check."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "src" / "napari_sna"
SUBMODULES = {path.stem for path in PACKAGE.iterdir()} - {"__init__"}  # _core.pyi adds `_core`.

# From lowest to highest. A directory includes only its own headers and those of lower layers.
CPP_LAYERS = [
    ["core"],
    ["graph"],
    ["hierarchy"],
    ["potts", "color", "measurements"],
    ["segmentation", "unwrapping", "multicut", "correction"],
    ["bindings"],
]
CPP_RANKS = {directory: rank for rank, layer in enumerate(CPP_LAYERS) for directory in layer}


def find_root_imports(source, depth):
    """Return the statements in `source` that import the root package or one of its attributes.

    `depth` is the number of dots with which a relative import in `source` reaches the root.
    """

    def is_root_import(node):
        if isinstance(node, ast.Import):
            # Without `as`, `import napari_sna.io` also binds the root package.
            return any(
                alias.name == PACKAGE.name
                or (alias.name.startswith(f"{PACKAGE.name}.") and not alias.asname)
                for alias in node.names
            )
        return (
            isinstance(node, ast.ImportFrom)
            and (node.module, node.level) in [(PACKAGE.name, 0), (None, depth)]
            and any(alias.name not in SUBMODULES for alias in node.names)
        )

    return [ast.unparse(node) for node in ast.walk(ast.parse(source)) if is_root_import(node)]


def find_forbidden_includes(source, directory):
    """Return the project headers in `source` that a file in `directory` must not include."""
    pattern = r'^\s*#\s*include\s*["<]((?:sna/(\w+)|(bindings))/[^">]+)'
    allowed = {name for name, rank in CPP_RANKS.items() if rank < CPP_RANKS[directory]}
    return [
        header
        for header, engine_directory, bindings in re.findall(pattern, source, re.MULTILINE)
        if (engine_directory or bindings) not in {directory, *allowed}
    ]


def test_no_module_imports_root_package():
    paths = list(PACKAGE.rglob("*.py"))
    violations = [
        f"{path.relative_to(ROOT)}: {statement}"
        for path in paths
        for statement in find_root_imports(path.read_bytes(), len(path.relative_to(PACKAGE).parts))
    ]
    assert paths
    assert violations == []


def test_cpp_includes_follow_layers():
    directories = [*(ROOT / "cpp" / "sna").glob("*/"), ROOT / "cpp" / "bindings"]
    assert {directory.name for directory in directories} == CPP_RANKS.keys()
    violations = [
        f"{path.relative_to(ROOT)}: {header}"
        for directory in directories
        for path in directory.rglob("*.[ch]pp")
        for header in find_forbidden_includes(path.read_text(encoding="utf-8"), directory.name)
    ]
    assert violations == []


@pytest.mark.parametrize(
    ("source", "is_violation"),
    [
        ("import napari_sna as sna", True),
        ("import napari_sna.io", True),
        ("def run():\n    from napari_sna import io, segment", True),
        ("from .. import segment", True),
        ("from napari_sna import _core, io", False),
        ("from napari_sna.segmentation.api import segment", False),
        ("SCRIPT = 'import napari_sna as sna'", False),
    ],
)
def test_root_import_detection(source, is_violation):
    assert bool(find_root_imports(source, depth=2)) == is_violation


@pytest.mark.parametrize(
    ("header", "is_violation"),
    [
        ("sna/graph/grid.hpp", False),
        ("sna/potts/solve.hpp", False),
        ("sna/color/lab.hpp", True),
        ("sna/unwrapping/potts/seams.hpp", True),
        ("bindings/common.hpp", True),
    ],
)
def test_forbidden_include_detection(header, is_violation):
    assert bool(find_forbidden_includes(f'#include "{header}"', "potts")) == is_violation
