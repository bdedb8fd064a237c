"""From a name or a path to labelled images, cut and split."""
