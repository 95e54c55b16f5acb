"""From files to encoded rows, split into parts."""
