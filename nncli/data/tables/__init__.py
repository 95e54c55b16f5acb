"""Reading tables. This package imports polars, so it is imported only when a table is read."""
