"""Files and frames in, typed tables out, and back."""
