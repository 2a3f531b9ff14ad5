"""The corpus, and the sources of its counts and vectors."""
