"""From a robot's messages to a model's steps, for `oeelm replay` and the ROS 2 bridge alike.

    messages    names each number in a ROS message
    catalogue   gathers those names from the messages of some topics
    selection   picks a model's channels among such names, by pattern
    binding     reads the picked numbers from each message, with their times
    tracks      collects them, channel by channel
    grid        resamples them at the model's rate, which gives `steps`
    wraps       notices values that wrap
    timing      notices actions that are logged late, or too slowly
    live        runs the grid over samples that are still arriving

None of this is part of the public interface.
"""
