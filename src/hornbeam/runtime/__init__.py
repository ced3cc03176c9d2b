"""What kernels stand on: compilation, vector arithmetic, random numbers and threads."""
