"""The training rows in brief, and how later rows differ from them."""
