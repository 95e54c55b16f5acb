"""What the commands and the Python API both do, without printing or exiting."""
