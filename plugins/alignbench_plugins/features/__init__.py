"""Audio features. Entrants reach them by name, through `Recording.feature`."""
