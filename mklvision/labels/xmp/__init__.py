"""XMP packets, the keywords in them, and the record of those that we added."""
