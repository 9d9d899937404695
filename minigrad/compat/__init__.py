"""What exists only because PyTorch has it. None of it is needed to understand minigrad."""
