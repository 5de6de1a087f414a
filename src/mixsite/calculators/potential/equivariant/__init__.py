"""Nequix and SevenNet on a CPU, from their makers' weights, with neither PyTorch nor JAX."""
