"""Users' tables: from sources, through formats and the meaning of columns, and out to sinks."""
