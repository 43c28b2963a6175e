cmake_minimum_required(VERSION 3.20.6...3.28.0 FATAL_ERROR)

project(SaakScope)

set(EXTENSION_CATEGORY "Segmentation")
set(EXTENSION_CONTRIBUTORS "SaakScope contributors")
set(EXTENSION_DESCRIPTION "Segments a whole scan from a few drawn slices, flies a virtual endoscope through the patient's own sinuses, and carries MR labels onto intraoperative ultrasound for experts to grade. For research and teaching. Not a medical device.")
set(EXTENSION_DEPENDS "NA")
# Slicer would put its own into the package.
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")

# The Extensions Index wants web addresses. They follow from where the repository is published.
set(SaakScope_HOMEPAGE "" CACHE STRING "Address of the project's home page")
set(SaakScope_FILES_URL "" CACHE STRING "Address under which the repository's files are served")
set(EXTENSION_HOMEPAGE "${SaakScope_HOMEPAGE}")
set(EXTENSION_ICONURL "${SaakScope_FILES_URL}/Resources/SaakScope.png")
set(EXTENSION_SCREENSHOTURLS "${SaakScope_FILES_URL}/Resources/Screenshots/saaksegment-result.jpg")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(Core)
add_subdirectory(SaakSegment)
add_subdirectory(VirtualEndoscopy)
add_subdirectory(AnnotationQA)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
