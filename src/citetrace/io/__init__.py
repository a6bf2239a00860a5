"""Records, files and the parts that all views share. Nothing here imports torch."""
