"""Reading and writing. Only this package and the node adapter know LPS and axis order."""
