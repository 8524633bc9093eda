"""Recorded logs: reading them, and replaying them into a model.

`formats` opens a path as a `log`: one of the `tables` (`delimited`, `parquet`, `arrays`), a bag, a
`ulog`, or several tables that are `joined`. `reading` checks its signals, and has them resampled
into steps by `oeelm_client.signals`. `replay` feeds those to a model and to the `linear` one;
`report` and `plot` show the `scores`. For a user who has chosen nothing yet there is `overview`,
with its `guess`. `command` puts these together.
"""
