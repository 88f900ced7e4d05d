"""Files and frames in; typed tables, calendars and panels out."""
