"""Delimited text: from bytes to blocks of lines, and from lines to cells."""
