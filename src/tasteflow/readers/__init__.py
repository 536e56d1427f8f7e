"""Reading users' tables: files to text cells, cells to roles, and roles to reviews."""
