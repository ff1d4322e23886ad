"""Optimisers, schedules and sizes, by name."""
