"""Models on a stored kernel matrix, for kernels that only Python can evaluate. They run on the host, in float64."""
