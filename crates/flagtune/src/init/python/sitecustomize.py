"""Written by flagtune. Makes Python import the packages in out/packages before any others.

PYTHONPATH alone would lose to the current folder, to pytest's paths and to an editable install.
"""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec

HERE = os.path.dirname(__file__)
PACKAGES = os.path.join(HERE, "out", "packages")


class BuiltFirst:
    @staticmethod
    def find_spec(
        name: str, path: "Sequence[str] | None" = None, target: object = None
    ) -> "ModuleSpec | None":
        folders = [PACKAGES] if path is None else [it for it in path if it.startswith(PACKAGES)]
        spec = PathFinder.find_spec(name, folders)
        # A namespace package has no origin, and may have other parts elsewhere.
        return spec if spec and spec.origin else None


def run_hidden_sitecustomize() -> None:
    """Runs the environment's own file of this name, which some clusters depend on."""
    spec = PathFinder.find_spec("sitecustomize", [it for it in sys.path if it != HERE])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


run_hidden_sitecustomize()
sys.path.insert(0, PACKAGES)
sys.meta_path.insert(0, BuiltFirst)
