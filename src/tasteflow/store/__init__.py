"""The store: cached artifacts, the versions made of them, and the pointer to the current one."""
