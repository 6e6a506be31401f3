"""A poem as a picture to forward."""

DEFAULT_FONT = "LXGWWenKai-Regular.ttf"  # Pillow looks for a bare name among the system's fonts
PHOTO_SIDE = 600  # the shorter side of a photo that fills its place on a card well enough
