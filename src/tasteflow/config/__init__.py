"""The settings: their schema, how they are loaded, the options of a query, and secrets."""
