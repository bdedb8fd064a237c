"""The worker: the only process that trains or runs a model over a data set."""
