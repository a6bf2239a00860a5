"""Views for people, made from result records alone."""
