"""What lies behind mercer.torch. Importing any of its modules loads PyTorch."""
