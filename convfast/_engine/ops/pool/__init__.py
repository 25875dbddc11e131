"""Maximum, minimum and mean over boxes and footprints."""
