"""One reader for each format. `opening` chooses among them, by the `signatures` of files."""
