"""3D shape reconstruction, classification and retrieval on PyTorch Lightning."""
