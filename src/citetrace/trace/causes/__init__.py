"""Common causes of many traced errors."""
