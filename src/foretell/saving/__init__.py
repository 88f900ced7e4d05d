"""The archive, the terms that each job writes its schema in, and the migrations from earlier formats."""
