"""Robertson 2013, chapter 5: DTW against the Continuous Profile Model on Chopin recordings."""
