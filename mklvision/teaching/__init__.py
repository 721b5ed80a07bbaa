"""Teaching tags by example, a few pictures at a time. The app is a thin layer on this."""
