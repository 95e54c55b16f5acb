"""A table's path: `formats` gives text, `cells` parses it, `columns` types it, `source` reads."""
