"""How like its training data an input is to a model, and the score that follows from that."""
