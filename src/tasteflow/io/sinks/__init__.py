"""Where lists are written: files and PostgreSQL."""
