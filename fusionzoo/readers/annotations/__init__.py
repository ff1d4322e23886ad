"""One annotation tool a file: a path goes in, and labelled spans come out."""
