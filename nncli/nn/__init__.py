"""Networks and their parts. Nothing here knows of data files, configs or runs."""
