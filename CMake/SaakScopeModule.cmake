# Builds the scripted module in the present folder from every file in it, so that none can be
# missing from the built extension alone.
macro(saakscope_add_module name)
  file(GLOB_RECURSE resources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *)
  list(FILTER resources EXCLUDE REGEX "(^|/)(__pycache__/|\\.)|^CMakeLists\\.txt$")
  set(scripts ${resources})
  list(FILTER scripts INCLUDE REGEX "\\.py$")
  list(FILTER resources EXCLUDE REGEX "\\.py$")
  slicerMacroBuildScriptedModule(NAME ${name} SCRIPTS ${scripts} RESOURCES ${resources})
endmacro()
