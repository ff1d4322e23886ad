"""From a manifest to batches: alignment, sampling, augmentation and the cache."""
