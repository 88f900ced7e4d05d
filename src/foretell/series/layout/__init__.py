"""What each column of a table is for, and its rows in one long shape whatever the layout."""
