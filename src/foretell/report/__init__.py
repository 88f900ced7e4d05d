"""Reports are data first (`blocks`, `charts`), then a `page` or `terminal` text. No job is known here."""
