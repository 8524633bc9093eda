"""`oeelm replay`: learning from recorded steps, and reporting on that.

`learning` feeds the steps to a model and to the `linear` one. `watching` follows the robot's
health meanwhile. `report` and `plot` show that and the `scores`. `command` puts these together.
"""
