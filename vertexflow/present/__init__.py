"""Results as they are delivered: with names beside the ids, several in one table, or as a picture."""
