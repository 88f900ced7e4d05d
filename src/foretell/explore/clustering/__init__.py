"""The methods behind `cluster`, on plain arrays, and the words and report for their answers."""
