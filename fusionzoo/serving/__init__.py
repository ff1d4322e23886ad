"""Export formats, and the check that each export passes."""
