"""Installs all that development needs into this environment, and points it at build/."""

import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def requirements() -> list[str]:
    config = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    groups = [
        config["build-system"]["requires"],
        config["project"]["dependencies"],
        *config["project"]["optional-dependencies"].values(),
        *config["dependency-groups"].values(),
    ]
    return [requirement for group in groups for requirement in group]


def link_build() -> None:
    site = Path(sysconfig.get_path("purelib"))
    (site / "meshir.pth").write_text(f"{ROOT / 'build' / 'python'}\n", encoding="utf-8")

    scripts = Path(sysconfig.get_path("scripts"))
    for tool in ("mesh-opt", "mesh-lsp-server"):
        (scripts / tool).unlink(missing_ok=True)
        (scripts / tool).symlink_to(ROOT / "build" / "bin" / tool)
    for command in ("run", "translate"):
        launcher = scripts / f"mesh-{command}"
        launcher.write_text(
            "#!/bin/sh\n"
            'exec "$(dirname "$0")/python" -P -c \\\n'
            f"  'import sys; from meshir._cli.{command} import main; sys.exit(main())' \"$@\"\n"
        )
        launcher.chmod(0o755)


if __name__ == "__main__":
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *requirements()], check=True)
    link_build()
