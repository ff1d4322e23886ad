"""One file format a module: a path goes in, values and times come out."""
