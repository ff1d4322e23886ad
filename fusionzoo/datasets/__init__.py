"""Public data sets, one a module: the published folder goes in, and a manifest comes out."""
