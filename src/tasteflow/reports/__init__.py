"""What people read: tables, charts, the HTML report and summaries."""
