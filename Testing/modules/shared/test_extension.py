"""The extension as a whole: as a checkout, as CMake builds it, and with nothing installed."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import qt
import slicer

from host import ROOT, namespace
from host.modules import module_folders
from SaakScopeLib import nodes

MODULES = ["AnnotationQA", "SaakSegment", "VirtualEndoscopy"]
SOURCES = [
    path
    for folder in module_folders(ROOT)
    for path in folder.rglob("*.py")
    if "saakscope" not in path.relative_to(folder).parts
]

# Does with the lists what Slicer's macro does: copies all modules flat into one folder.
SLICER_CONFIG = """
set(Slicer_USE_FILE ${CMAKE_CURRENT_LIST_DIR}/nothing.cmake)
set(Slicer_EXTENSION_GENERATE_CONFIG ${Slicer_USE_FILE})
set(Slicer_EXTENSION_CPACK ${Slicer_USE_FILE})
if(EXTENSION_DESCRIPTION MATCHES ";" OR NOT EXISTS "${EXTENSION_LICENSE_FILE}")
  message(FATAL_ERROR "Slicer would cut the description, or package its own licence")
endif()
function(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(MY "" NAME "SCRIPTS;RESOURCES" ${ARGN})
  foreach(file ${MY_SCRIPTS} ${MY_RESOURCES})
    if(EXISTS ${CMAKE_BINARY_DIR}/built/modules/${file})
      message(FATAL_ERROR "Two modules have ${file}")
    endif()
    configure_file(${file} ${CMAKE_BINARY_DIR}/built/modules/${file} COPYONLY)
  endforeach()
endfunction()
"""

OPEN_EVERY_PANEL = """
import sys
from pathlib import Path
for name in "bs4 h5py imageio_ffmpeg jinja2 joblib matplotlib nibabel skimage \
sklearn threadpoolctl".split():
    sys.modules[name] = None
from host import application, faults, user
app = user.User(application.start(Path(sys.argv[1])))
with faults.collecting():
    for name in sys.argv[2:]:
        app.open(name)
    import numpy
    from saakscope.volume import Volume
    from SaakScopeLib import nodes
    ct = numpy.where(numpy.indices((9, 9, 9))[0] > 4, 40, -1000)
    nodes.volume_to_node(Volume.from_spacing(ct), "ct")
    panel = app.open("SaakSegment")
    panel.logic.state.slice_count = 2
    app.click(panel.slices.ui.startButton)
    app.click(panel.guide.threshold)
    app.click(panel.guide.back)
    app.click(panel.slices.ui.acceptButton)
    assert panel.slices.ui.segmentButton.enabled
    app.quit()
print(sys.modules["saakscope"].__file__)
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    if not shutil.which("cmake"):
        pytest.skip("CMake is not installed")
    folder = tmp_path_factory.mktemp("build")
    (folder / "SlicerConfig.cmake").write_text(SLICER_CONFIG)
    (folder / "nothing.cmake").touch()
    options = [
        f"-DSlicer_DIR={folder}",
        "-DCMAKE_C_COMPILER_WORKS=1",
        "-DCMAKE_CXX_COMPILER_WORKS=1",
    ]
    done = subprocess.run(
        ["cmake", "-S", ROOT, "-B", folder, *options], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return folder / "built"


def files_under(folder):
    return {
        path.relative_to(folder)
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts and path.name != "CMakeLists.txt"
    }


def test_dropping_the_checkout_offers_all_modules():
    offered = [path.stem for folder in module_folders(ROOT) for path in folder.glob("*.py")]
    assert sorted(offered) == sorted([*MODULES, "SaakScopeCore"])


def test_cmake_installs_every_file_of_every_module(built):
    in_tree = set().union(*map(files_under, module_folders(ROOT)))
    assert files_under(built / "modules") == in_tree
    assert any(path.suffix == ".html" for path in in_tree)


def test_the_built_extension_opens_and_draws_with_only_what_slicer_bundles(built):
    done = subprocess.run(
        [sys.executable, "-c", OPEN_EVERY_PANEL, built, *MODULES],
        env={**os.environ, "PYTHONPATH": str(ROOT / "Testing")},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert Path(done.stdout.strip()).is_relative_to(built)


@pytest.mark.parametrize("name", MODULES)
def test_a_module_has_its_icon_help_dependency_and_example(app, name):
    module = slicer.util.getModule(name)
    assert module.dependencies == ("SaakScopeCore",)
    assert "Not a medical device" in module.helpText
    icon = Path(module.path).parent / "Resources" / "Icons" / f"{name}.png"
    assert qt.QImage(str(icon)).width() >= 64
    assert str(icon) in [sample.thumbnailFileName for sample in namespace.samples.values()]


def test_the_product_never_imports_the_host_or_another_qt():
    for path in SOURCES:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [getattr(node, "module", None) or alias.name for alias in node.names]
                packages = {name.split(".")[0] for name in names}
                assert not packages & {"host", "PySide6", "pytest", "slicer_core"}, path


def dotted_name(node):
    if isinstance(node, ast.Attribute):
        return [*dotted_name(node.value), node.attr]
    return [getattr(node, "id", "")]


def test_every_slicer_qt_and_vtk_name_exists_even_on_lines_that_no_test_runs(app):
    missing = set()
    for path in SOURCES:
        for node in ast.walk(ast.parse(path.read_bytes())):
            first, *rest = dotted_name(node)
            if first in ("ctk", "qt", "slicer", "vtk") and "virtualreality" not in rest:
                found = __import__(first)
                for name in rest:
                    found = getattr(found, name, missing)
                if found is missing:
                    missing.add(f"{path.name}: {first}.{'.'.join(rest)}")
    assert not missing


def test_a_tag_file_loads_as_two_point_lists(app, tmp_path):
    path = tmp_path / "pairs.TAG"
    path.write_text('MNI Tag Point File\nVolumes = 2;\nPoints =\n 1 2 3 4 5 6 "tip";\n')
    loaded = slicer.util.loadNodesFromFile(str(path), None, {})
    np.testing.assert_allclose(
        [nodes.points_from_node(n)[0] for n in loaded], [[1, 2, 3], [4, 5, 6]]
    )
    path.write_text("something else")
    with pytest.raises(RuntimeError, match=r"pairs\.TAG: "):
        slicer.util.loadNodeFromFile(str(path), None, {})
