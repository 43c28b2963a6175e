"""Generated scans with known labels, for the demo, the examples and the tests."""
