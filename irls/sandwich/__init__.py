"""The parts of a sandwich: scores by cluster, their corrections and degrees of freedom."""
