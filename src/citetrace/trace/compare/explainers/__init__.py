"""Methods that rank a prompt's words, and the score that compares them."""
