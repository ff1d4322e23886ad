"""Training: the schedule, held-out data and combination weights."""
