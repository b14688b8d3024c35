"""One reader per format of published labels."""
