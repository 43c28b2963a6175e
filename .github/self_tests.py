"""Run every module's self-test in desktop Slicer. An exception makes it exit with a failure."""

import slicer

for name in ("SaakSegment", "VirtualEndoscopy", "AnnotationQA"):
    slicer.util.selectModule(name)
    slicer.selfTests[name]()
    print(f"{name} passed")
