"""The sections that read or write files."""
