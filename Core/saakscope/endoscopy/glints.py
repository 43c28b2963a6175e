"""The small highlights that make mucosa look wet.

A CT's wall is far too smooth to sparkle, so ripples in a film of mucus are made up in the shader.
They move highlights only: shape and shading, from which anatomy is judged, stay the scan's own.
"""

from vtkmodules.vtkRenderingCore import vtkActor

_WET_SPECULAR = 0.5

_DECLARE, _PLACE, _LIGHT = "//VTK::PositionVC::Dec", "//VTK::PositionVC::Impl", "//VTK::Light::Impl"
# VTK may store points rescaled, and undo that in the matrix.
_MILLIMETRES = """
  wallPoint = vertexMC.xyz
    * vec3(length(MCVCMatrix[0].xyz), length(MCVCMatrix[1].xyz), length(MCVCMatrix[2].xyz))
    * viewUnit;
"""
_GLINTS = """
  vec3 wave = wallPoint * 2.0 + 1.3 * sin(wallPoint.yzx * 1.1);
  vec3 ripple = sin(wave.zxy) * cos(wave.yzx * 0.83);
  ripple += 0.45 * sin(wave.yzx * 3.1 + 2.0 * ripple);
  vec3 wetNormal = normalize(normalVCVSOutput + 0.33 * ripple);
  float facing = max(dot(wetNormal, normalize(-vertexVC.xyz)), 0.0);
  float glint = 0.7 * pow(facing, 130.0) / (1.0 + viewUnit * length(vertexVC.xyz) / 25.0);
  glint += 0.05 * pow(facing, 10.0);
  gl_FragData[0].rgb += glint * gl_FragData[0].r * vec3(0.6, 1.0, 1.0);
"""


def update_glints(actor: vtkActor, view_unit_mm: float = 1.0) -> None:
    """Give glints to a lit, shiny actor, and take them from one that no longer is."""
    surface, shader = actor.GetProperty(), actor.GetShaderProperty()
    wet = bool(surface.GetLighting()) and surface.GetSpecular() >= _WET_SPECULAR
    if wet == bool(shader.GetNumberOfShaderReplacements()):
        return
    if not wet:
        shader.ClearAllShaderReplacements()
        return
    unit = f"const float viewUnit = {view_unit_mm:f};"
    for add, anchor, code in (
        (shader.AddVertexShaderReplacement, _DECLARE, f"out vec3 wallPoint; {unit}"),
        (shader.AddVertexShaderReplacement, _PLACE, _MILLIMETRES),
        (shader.AddFragmentShaderReplacement, _DECLARE, f"in vec3 wallPoint; {unit}"),
        (shader.AddFragmentShaderReplacement, _LIGHT, _GLINTS),
    ):
        add(anchor, True, f"{anchor}\n{code}\n", False)
