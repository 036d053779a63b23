"""Results that are worked on in parts, so that no process needs all the values in its memory."""
