"""From the bytes of a file to entries, whose every word knows its place."""
