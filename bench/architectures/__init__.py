"""Public architectures with seeded weights, written as PyTorch's exporter would write them."""
