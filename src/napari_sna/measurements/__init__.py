"""Region properties of label images."""
