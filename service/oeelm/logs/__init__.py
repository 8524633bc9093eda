"""From users' files to a model's steps.

formats/    opens a path as a `Log`: text, Parquet, arrays, a ULog or a ROS bag
tables/     turns the rows of any table into signals
reading     checks the signals, and has `oeelm_client.signals` resample them into steps
suggest/    guesses the options, for a user who has chosen no columns yet
"""
