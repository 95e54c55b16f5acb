"""Random PyTorch models for `benchmarks.torch_models`."""
