"""Reports are data first (`blocks`, `charts`), then a page (`page`) or terminal text (`terminal`). No job is known here."""
