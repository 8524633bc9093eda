"""The model inside a controller: MPPI, the inverse, nonlinear MPC, and the exported C."""
