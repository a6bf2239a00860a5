"""Labels from judges and from people, and how far they agree."""
