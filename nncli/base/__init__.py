"""What any program needs: options, arrays, files, the machine and text."""
