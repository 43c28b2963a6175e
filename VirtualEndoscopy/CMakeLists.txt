include(${SaakScope_SOURCE_DIR}/CMake/SaakScopeModule.cmake)
saakscope_add_module(VirtualEndoscopy)
