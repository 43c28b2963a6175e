"""Slicer's own scene and module logics, wired as the application wires them."""

import slicer
import vtk

LOGICS = {
    "Colors": "vtkSlicerColorLogic",
    "Terminologies": "vtkSlicerTerminologiesModuleLogic",
    "SubjectHierarchy": "vtkSlicerSubjectHierarchyModuleLogic",
    "Cameras": "vtkSlicerCamerasModuleLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "Models": "vtkSlicerModelsLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "VolumeRendering": "vtkSlicerVolumeRenderingLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Plots": "vtkSlicerPlotsLogic",
    "Sequences": "vtkSlicerSequencesLogic",
    "Transforms": "vtkSlicerTransformLogic",
}


def create_scene(home, temporary):
    """The scene, the application logic, and the other logics by module name."""
    scene = slicer.vtkMRMLScene()
    crosshair = slicer.vtkMRMLCrosshairNode()
    crosshair.SetCrosshairName("default")
    scene.AddNode(crosshair)
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)
    cache = slicer.vtkCacheManager()
    cache.SetRemoteCacheDirectory(str(home / "cache"))
    transfers = slicer.vtkDataIOManager()
    transfers.SetCacheManager(cache)
    scene.SetCacheManager(cache)
    scene.SetDataIOManager(transfers)

    application = slicer.vtkSlicerApplicationLogic()
    application.SetHomeDirectory(str(home))
    application.SetShareDirectory("share")
    application.SetMRMLScene(scene)
    application.SetTemporaryPath(str(temporary))
    application.SetSliceLogics(vtk.vtkCollection())
    application.SetViewLogics(vtk.vtkCollection())
    logics = {name: getattr(slicer, kind)() for name, kind in LOGICS.items()}
    application.SetColorLogic(logics["Colors"])
    for name, logic in logics.items():
        logic.SetMRMLApplicationLogic(application)
        application.SetModuleLogic(name, logic)
        logic.SetMRMLScene(scene)

    def resolve_hierarchy(*event):
        """As qSlicerSubjectHierarchyPluginLogic does, or one scene's items end up in the next."""
        slicer.vtkMRMLSubjectHierarchyNode.ResolveSubjectHierarchy(scene)

    for event in (scene.EndCloseEvent, scene.EndImportEvent):
        scene.AddObserver(event, resolve_hierarchy)
    return scene, application, logics
