"""Glue for training frameworks. Each module imports its framework, and only when asked for."""
