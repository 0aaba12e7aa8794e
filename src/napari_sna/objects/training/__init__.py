"""Training of object models. It requires PyTorch."""
