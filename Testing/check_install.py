"""Check that the last commit installs and works as users will get it. See docs/testing.md.

Two plain installs serve all the checks: a wheel with the newest dependencies, and a git URL with
Slicer 5.10's packages and the oldest scikit-learn that we allow.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import tomllib
import venv
from functools import cached_property
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

BUNDLED = {
    "5.10": "numpy==2.0.2 scipy==1.13.1 SimpleITK==2.5.2 pydicom==2.4.4 pillow==11.2.1 vtk==9.5.2",
    "5.12": "numpy==2.4.6 scipy==1.17.1 SimpleITK==2.5.5 pydicom==3.0.2 pillow==12.2.0 vtk==9.6.2",
}
SLICER_PYTHON = "3.12"
PLATFORMS = {
    "Windows": ["win_amd64"],
    "Intel macOS": ["macosx_14_0_x86_64"],
    # pip adds older macOS releases by itself, but not older glibc ones.
    "Linux": ["manylinux2014_x86_64", *(f"manylinux_2_{n}_x86_64" for n in range(17, 29))],
}
TEST_TOOLS = ["hypothesis", "pingouin", "pytest", "pytest-xdist", "statsmodels"]
NEEDS_SLICER_5_12 = "Testing/core/files/test_slicer_opens_ours.py"


class CheckFailed(Exception):
    pass


def run(*command, cwd=None):
    """Return what a command prints. PYTHONPATH could lead it back to the checkout."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    words = [str(word) for word in command]
    done = subprocess.run(
        words, cwd=cwd, env=environment, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise CheckFailed(f"{' '.join(words)}\n{done.stdout}{done.stderr}")
    return done.stdout


def require(holds, otherwise):
    if not holds:
        raise CheckFailed(otherwise)


class Install:
    """A new virtual environment, and an empty folder to work in."""

    def __init__(self, folder, *requirements):
        venv.create(folder / "venv", with_pip=True)
        self.scripts = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
        self.work = folder / "résumé of cases"
        self.work.mkdir()
        self.add(*requirements)

    def python(self, *arguments, cwd=None):
        return run(self.scripts / "python", *arguments, cwd=cwd or self.work)

    def add(self, *requirements):
        self.python("-m", "pip", "install", "--no-compile", *requirements)

    def version(self, package):
        code = f"from importlib.metadata import version; print(version({package!r}))"
        return self.python("-c", code).strip()

    def saakscope(self, *arguments):
        return json.loads(run(self.scripts / "saakscope", *arguments, "--json", cwd=self.work))

    @cached_property
    def demo(self):
        return self.saakscope("demo", "-o", "demo")


class Checks:
    def __init__(self, scratch):
        self.scratch = scratch
        self.source = scratch / "source"
        run("git", "clone", "--quiet", ROOT, self.source)

    @cached_property
    def built(self):
        folder = self.scratch / "dist"
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, self.source)
        return next(folder.glob("saakscope-*.whl"))

    @cached_property
    def oldest_pins(self):
        project = tomllib.loads((self.source / "pyproject.toml").read_text("utf-8"))["project"]
        learn = next(each for each in project["dependencies"] if each.startswith("scikit-learn"))
        return [*BUNDLED["5.10"].split(), learn.replace(">=", "==")]

    @cached_property
    def newest(self):
        return Install(self.scratch / "newest", self.built)

    @cached_property
    def oldest(self):
        return Install(self.scratch / "oldest", f"git+{self.source.as_uri()}", *self.oldest_pins)

    def wheel(self):
        return main_job(self.newest)

    def git(self):
        return main_job(self.oldest)

    def model(self):
        old, new = self.oldest, self.newest
        versions = old.version("scikit-learn"), new.version("scikit-learn")
        require(versions[0] != versions[1], f"both installs have scikit-learn {versions[0]}")
        require(old.demo, "the demo printed nothing")
        scan, model = old.work / "demo" / "ct.nrrd", old.work / "old.model"
        drawn = ("--labels", "demo/drawn.seg.nrrd", "-o", "drawn.nrrd")
        old.saakscope("segment", scan, *drawn, "--save-model", model)
        results = [install.work / "applied.seg.nrrd" for install in (old, new)]
        for install, result in zip((old, new), results, strict=True):
            install.saakscope("segment", scan, "--model", model, "-o", result)
        scores = new.saakscope("compare", *results)
        require(scores["mean_dice"] == 1, f"the results differ: {scores}")
        return "the same voxels under scikit-learn {} and {}".format(*versions)

    def platforms(self):
        # Older releases of pip download every wheel, even for a dry run.
        resolver = Install(self.scratch / "resolver", "pip>=25.3")
        for pins in BUNDLED.values():
            for tags in PLATFORMS.values():
                resolver.add(
                    *("--dry-run", "--ignore-installed", "--target", "unused"),
                    *("--only-binary", ":all:", "--python-version", SLICER_PYTHON),
                    *(f"--platform={tag}" for tag in tags),
                    *(self.built, *pins.split()),
                )
        return f"wheels for {', '.join(PLATFORMS)} beside Slicer {' and '.join(BUNDLED)}"

    def tests(self):
        self.oldest.add(*TEST_TOOLS, *self.oldest_pins)
        options = ("-q", "--numprocesses=auto", "--dist=loadfile", f"--ignore={NEEDS_SLICER_5_12}")
        report = self.oldest.python("-m", "pytest", *options, "Testing/core", cwd=self.source)
        return f"with Slicer 5.10's packages, {report.splitlines()[-1]}"


def main_job(install):
    dice, flight = install.demo["dice"], install.demo["flight"]
    require(min(dice.values()) > 0.9, f"the demo segments badly: {dice}")
    require(flight["status"] == "open", f"the demo's route is {flight['status']}")
    for name in ("route.mrk.json", "soft-tissue.stl", "bone.stl", "plan.html", "flight.mp4"):
        require((install.work / "demo" / "flight" / name).is_file(), f"{name} was not written")
    return f"lowest Dice {min(dice.values()):.3f}, an open route and a film"


def main():
    # The tests come last, because they add packages to a plain install.
    names = ("wheel", "git", "model", "platforms", "tests")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=names, action="append", help="may be repeated")
    chosen = parser.parse_args().only or names
    failed = False
    with tempfile.TemporaryDirectory(prefix="saakscope-") as scratch:
        checks = Checks(Path(scratch))
        for name in filter(chosen.__contains__, names):
            try:
                print(f"{name}: {getattr(checks, name)()}", flush=True)
            except CheckFailed as failure:
                print(f"{name} FAILED: {failure}", flush=True)
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
