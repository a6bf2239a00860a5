"""`compare`: measure each item of a suite, then sum the items up."""
