"""Pictures, as PNG or SVG. Matplotlib is imported only when one is drawn."""
