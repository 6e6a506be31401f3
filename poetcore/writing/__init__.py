"""The three stages, and the beam search that they share."""
