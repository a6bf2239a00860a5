"""The served page. Its routes, under /page/, are no part of the API."""
