"""Average labelled scans into a template, and find that template in a new scan."""
