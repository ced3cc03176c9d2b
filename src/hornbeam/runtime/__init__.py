"""What kernels stand on: compilation, four-lane arithmetic, random numbers and threads."""
