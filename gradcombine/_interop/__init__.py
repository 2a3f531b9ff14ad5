"""Where we meet torch's protocols: optimizers, scalers, ``backward`` and warnings."""
