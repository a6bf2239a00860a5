"""Write cited reports, and read their citations on the way."""
