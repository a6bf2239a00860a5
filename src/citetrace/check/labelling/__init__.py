"""Get labels from judges and from people, and measure their agreement."""
