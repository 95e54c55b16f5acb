"""Free text and names as a few dense numbers, learnt from the training rows alone."""
