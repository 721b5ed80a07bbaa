"""A reader for each format of labels. `files` and `folder` choose among them."""
