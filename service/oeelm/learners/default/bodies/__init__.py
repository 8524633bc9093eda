"""The archive: a readout and a share of the stored samples for each condition of the robot."""
