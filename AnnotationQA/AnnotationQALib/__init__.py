"""The logic and panel of AnnotationQA."""
