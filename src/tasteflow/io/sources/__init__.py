"""Where a table comes from: files, folders and URLs."""
