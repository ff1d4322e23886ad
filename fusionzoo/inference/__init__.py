"""Answers from a model or an export."""
