import subprocess
import sys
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
