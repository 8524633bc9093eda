"""The hidden layer: its inputs, its features, and the gradient steps that refine them."""
