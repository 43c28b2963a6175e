"""Install, on first use and with consent, the packages that Slicer doesn't bundle."""

import importlib
import subprocess
import tempfile
import threading
from importlib import metadata
from pathlib import Path

import slicer
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from slicer.i18n import tr as _

from saakscope.errors import InputError

REQUIRED = (
    "beautifulsoup4>=4.13",
    "jinja2>=3.1",
    "joblib>=1.4",
    "nibabel>=5.3",
    "scikit-image>=0.24",
    "scikit-learn>=1.5",
    "threadpoolctl>=3.5",
)
EXTRAS = {"film": ("imageio-ffmpeg>=0.5",), "minc": ("h5py>=3.11",)}

_installing = threading.Lock()


def ensure_packages(*extras: str) -> None:
    """Install what is missing of `REQUIRED` and the named `EXTRAS`.

    Raises `InputError` if the user declines or pip fails.
    """
    wanted = [*REQUIRED, *(line for extra in extras for line in EXTRAS[extra])]
    if _installing.locked():  # The window takes clicks while pip runs.
        raise InputError(_("Python packages are still being installed. Try again after that."))
    missing = [need for need in map(Requirement, wanted) if not _is_met(need)]
    if not missing:
        return
    names = ", ".join(need.name for need in missing)
    question = _(
        "SaakScope needs these Python packages: {names}.\n\n"
        "Download and install them now? Slicer's own packages stay as they are."
    )
    if not slicer.util.confirmOkCancelDisplay(question.format(names=names)):
        raise InputError(_("This needs {names}. Try again to install them.").format(names=names))
    slicer.util.showStatusMessage(_("Installing {names}. This takes a minute.").format(names=names))
    with _installing, tempfile.TemporaryDirectory(dir=slicer.app.temporaryPath) as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text(_present_versions(but=missing), encoding="utf-8")
        # Users have no compiler, and the newest release may have no wheel for their system.
        options = ["--constraint", str(constraints), "--only-binary=:all:"]
        try:
            # Slicer 5.10's pip_install takes nothing but pip's own arguments.
            slicer.util.pip_install([*options, *map(str, missing)])
        except subprocess.CalledProcessError as error:
            raise InputError(
                _(
                    "Could not install {names}. Check the network connection; "
                    "pip's messages are in the Python console."
                ).format(names=names)
            ) from error
        finally:
            slicer.util.showStatusMessage("")
    importlib.invalidate_caches()


def _is_met(need: Requirement) -> bool:
    try:
        return need.specifier.contains(metadata.version(need.name), prereleases=True)
    except metadata.PackageNotFoundError:
        return False


def _present_versions(but: list[Requirement]) -> str:
    """Pip constraints that hold every other installed package at its version."""
    present = {canonicalize_name(found.name) for found in metadata.distributions() if found.name}
    held = present - {canonicalize_name(need.name) for need in but}
    return "".join(f"{name}=={metadata.version(name)}\n" for name in sorted(held))
