"""Dataset adapters, downloads, the generated demo corpus and audio rendering."""
