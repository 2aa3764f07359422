"""Serrà, Özaslan and Arcos 2013: onset deviations as the signature of a piece."""
