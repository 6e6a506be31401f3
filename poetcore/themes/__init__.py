"""From words or a photo to themes and their phrases."""
