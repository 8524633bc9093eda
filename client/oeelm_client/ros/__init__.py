"""`oeelm-ros`, the bridge from ROS 2 topics to a model on a server.

    cli      the command's options
    node     the loop, in a node of `rclpy`
    topics   subscribes to topics as their publishers appear, and takes their messages
    clock    gives them their simulated times, under `use_sim_time`
    bridge   turns messages into transitions with `oeelm_client.signals`, and sends them
    uplink   a thread for everything that waits for the server
    health   what is published on `/diagnostics`

Only `node` and `topics` import ROS, which comes from the user's own installation.
"""
