"""The user's physics inside a model. `oeelm_client.physics` has its list of operations."""
