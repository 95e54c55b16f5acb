"""nncli from Python. Users import these names from the package itself."""
