"""From the user's columns to checked batches of points."""
