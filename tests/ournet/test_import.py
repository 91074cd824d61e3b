import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import ournet

NEW_PACKAGES = """
import sys, numpy
before = set(sys.modules)
import ournet
print(*sorted({name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names))
"""


def run(code):
    root = Path(ournet.__file__).parents[1]
    return subprocess.run([sys.executable, "-c", code], cwd=root, capture_output=True, text=True)


def test_importing_ournet_loads_no_package_but_numpy():
    assert set(run(NEW_PACKAGES).stdout.split()) - {"numpy"} == {"ournet"}


def test_the_estimators_say_what_to_install():
    result = run("import sys; sys.modules['sklearn'] = None; import ournet.sklearn")
    assert "pip install scikit-learn" in result.stderr


def test_no_module_imports_itself_through_others():
    """Imports inside functions and for type checking count too."""
    root = Path(ournet.__file__).parents[1]
    paths = {
        ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path
        for path in root.glob("ournet/**/*.py")
    }

    def imported(path):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                yield from (name if name in paths else node.module for name in names)

    graph = {name: set(imported(path)) & paths.keys() for name, path in paths.items()}
    order = list(TopologicalSorter(graph).static_order())  # raises CycleError, which names the cycle
    assert order.index("ournet.step") < order.index("ournet.network") < order.index("ournet")
