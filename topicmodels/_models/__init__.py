"""One model a file, beside the parts that they share."""
