"""What repeats, gaps, part periods and suspect entries mean, as rows are laid on the calendar."""
