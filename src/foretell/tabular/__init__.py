"""Predicting a column: splitting, candidates, selection and stacking."""
