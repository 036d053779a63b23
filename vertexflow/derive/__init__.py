"""From the `Contents` of one Graph to those of another, or to another library's form."""
