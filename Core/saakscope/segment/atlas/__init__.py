"""Prior-guided sequential random forests: a vote of aligned scans, refined stage by stage."""
