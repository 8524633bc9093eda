"""A model's frozen NumPy copy, with its inverse and its CasADi step."""
