"""Adding to an optional package, without paying for its import."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, NamedTuple


def import_after(package: str, module: str) -> None:
    """Import `module` as soon as the program has imported `package`, if it ever does."""
    if sys.modules.get(package) is None:
        sys.meta_path.insert(0, _Follower(package, module))
    else:
        import_module(module)


class _Follower(NamedTuple):
    package: str
    module: str

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name == self.package else None
        if spec is None or spec.loader is None:
            return None
        run = spec.loader.exec_module

        def run_both(package: ModuleType) -> None:
            run(package)
            import_module(self.module)

        spec.loader.exec_module = run_both
        return spec
