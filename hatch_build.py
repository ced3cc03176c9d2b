"""Put compiled kernels into the wheel, so that a fresh install answers at once.

They are for the family of processors that builds it, or for those that HORNBEAM_BUILD_FOR lists, such as `all`.
HATCH_BUILD_NO_HOOKS=1 leaves them out.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileKernels(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        self._scratch = tempfile.TemporaryDirectory()
        paths = [str(Path(self.root, "src")), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(paths),
            "NUMBA_CACHE_DIR": self._scratch.name,
            "XDG_CACHE_HOME": self._scratch.name,
            "NUMBA_BOUNDSCHECK": "0",
            "NUMBA_DISABLE_JIT": "0",
        }
        flags = [
            f"--processor={name}" for name in os.environ.get("HORNBEAM_BUILD_FOR", "").split(",") if name
        ]
        # Unless kernels were asked for, a failure is no reason to stop an install: they compile on first use.
        subprocess.run(
            [sys.executable, "-m", "hornbeam", "warmup", *flags], env=environment, check=bool(flags)
        )
        for file in Path(self._scratch.name, "hornbeam").glob("*"):
            build_data["force_include"][str(file)] = f"hornbeam/machine_code/{file.name}"
