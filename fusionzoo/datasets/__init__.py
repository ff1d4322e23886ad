"""Public data sets and importers, one a module: files go in, and a manifest comes out."""

PUBLISHED = ("utd-mhad", "mex", "grid", "ucf101", "ccv", "isogd", "chalearn2013")
IMPORTERS = ("table", "pattern", "events")
DATASETS = (*IMPORTERS, "folders", *PUBLISHED)
