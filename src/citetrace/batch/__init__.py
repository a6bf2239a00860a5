"""Files of many records: runs that survive a stop, and runs on many machines."""
