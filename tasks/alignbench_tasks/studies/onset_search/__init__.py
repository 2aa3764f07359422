"""The search by which Serrà, Özaslan and Arcos (2013) chose their onset detector."""
