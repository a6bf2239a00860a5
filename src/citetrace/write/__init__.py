"""Write cited reports, reading their citations on the way."""
